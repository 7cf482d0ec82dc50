//! What must not compile (S10). Each case stands beside a twin that differs only in the mistake,
//! and that builds and runs.

#[test]
fn misuse_does_not_compile_and_each_twin_does() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/compile/*.fail.rs");
    cases.pass("tests/compile/*.pass.rs");
}
