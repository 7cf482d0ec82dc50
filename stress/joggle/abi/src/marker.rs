//! The text that `#[joggle::test]` leaves in a binary, by which the command finds marked tests.

/// What the attribute says of one test. In a binary it is [`Marker::tag`], the version, the test's
/// full path and its settings, each of the last three ended by a NUL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Marker<'a> {
    /// Of the layout. The other fields mean nothing unless it is [`Marker::VERSION`].
    pub version: &'a str,
    /// The crate that the test is in.
    pub target: &'a str,
    /// The test's name, as libtest knows it.
    pub path: &'a str,
    /// The attribute's arguments.
    pub settings: &'a str,
}

impl<'a> Marker<'a> {
    /// The version that this release writes and reads.
    pub const VERSION: &'static str = "2";

    /// How a marker starts. It is joined at run time, so that only marked tests hold it whole.
    pub fn tag() -> String {
        std::hint::black_box(["\0joggle", "-test-"]).concat()
    }

    /// Reads the marker at the start of `bytes`.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let mut fields = bytes.strip_prefix(Self::tag().as_bytes())?.split(|&byte| byte == 0);
        let mut next = || str::from_utf8(fields.next()?).ok();
        let (version, (target, path), settings) = (next()?, next()?.split_once("::")?, next()?);
        Some(Self { version, target, path, settings })
    }
}
