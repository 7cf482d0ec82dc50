//! The `#[joggle::test]` attribute. The `joggle` crate exports and documents it.
//!
//! It uses only the compiler's own `proc_macro`, so that it adds nothing to the user's lockfile.

mod function;

use function::Function;
use joggle_abi::{Marker, Settings};
use proc_macro::{Delimiter, Group, Span, TokenStream, TokenTree};

const IGNORE_ELSEWHERE: &str = r#"#[cfg_attr(
    not(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64")),
    ignore = "Joggle runs unmodified code only on x86-64 Linux with glibc"
)]"#;

/// Marks a test whose schedules and faults Joggle searches.
#[proc_macro_attribute]
pub fn test(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item).unwrap_or_else(|Error(tokens)| tokens)
}

fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream, Error> {
    let settings = arguments.to_string();
    if let Err(error) = settings.parse::<Settings>() {
        let first = arguments.into_iter().next().map_or_else(Span::call_site, |it| it.span());
        return Err(Error::new(first, &error.to_string()));
    }
    let Function { attributes, rest: function, name, asyncness } = Function::parse(item)?;
    let has = |name: &str| attributes.iter().any(|attribute| attribute.name == name);

    if let Some(keyword) = asyncness {
        if !has("test") {
            let message =
                "an async test needs a runtime: add its attribute, such as #[tokio::test]";
            return Err(Error::new(keyword, message));
        }
        // The runtime's attribute goes first, and leaves an ordinary function.
        let theirs = attributes.into_iter().flat_map(|attribute| attribute.tokens).collect();
        return Ok(fill("$ #[::joggle::test($)] $", [theirs, arguments, function]));
    }

    let mut outer = code(if has("ignore") { "" } else { IGNORE_ELSEWHERE });
    let mut should_panic = code("::core::option::Option::None");
    for attribute in attributes {
        match attribute.name.as_str() {
            "test" => {}
            "should_panic" => {
                should_panic =
                    fill("::core::option::Option::Some($)", [attribute.expected_panic()?]);
            }
            _ => outer.extend(attribute.tokens),
        }
    }
    let before_path = format!("{}{}\0", Marker::tag(), Marker::VERSION);
    let after_path = format!("::{name}\0{settings}\0");
    let marker =
        format!("::core::concat!({before_path:?}, ::core::module_path!(), {after_path:?})");
    let name = TokenStream::from(TokenTree::from(name));
    let template = r#"
        #[::core::prelude::v1::test]
        $
        fn $() {
            $
            ::joggle::__private::Test {
                marker: $,
                package: ::core::env!("CARGO_PKG_NAME"),
                body: || ::joggle::__private::Verdict::verdict($()),
                should_panic: $,
            }
            .run()
        }"#;
    Ok(fill(template, [outer, name.clone(), function, code(&marker), name, should_panic]))
}

fn code(text: &str) -> TokenStream {
    text.parse().expect("the macro's own code is well formed")
}

/// The tokens of `template`, with each `$` replaced by the next of `parts`, which keep their spans.
fn fill<const N: usize>(template: &str, parts: [TokenStream; N]) -> TokenStream {
    fn replace(tokens: TokenStream, parts: &mut dyn Iterator<Item = TokenStream>) -> TokenStream {
        let one = |token| match token {
            TokenTree::Punct(mark) if mark == '$' => parts.next().expect("a part for each `$`"),
            TokenTree::Group(group) => {
                let inner = replace(group.stream(), parts);
                TokenTree::from(Group::new(group.delimiter(), inner)).into()
            }
            token => TokenStream::from(token),
        };
        tokens.into_iter().map(one).collect()
    }
    replace(code(template), &mut parts.into_iter())
}

/// A call of `compile_error!`.
struct Error(TokenStream);

impl Error {
    fn new(span: Span, message: &str) -> Self {
        let message = Group::new(Delimiter::Brace, code(&format!("{message:?}")));
        let tokens = code("::core::compile_error!").into_iter().chain([message.into()]);
        let at_span = |mut token: TokenTree| {
            token.set_span(span);
            token
        };
        Self(tokens.map(at_span).collect())
    }
}
