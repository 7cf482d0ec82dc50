//! The `#[joggle::test]` attribute. The `joggle` crate exports and documents it.

mod options;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Error, ItemFn, LitStr, Meta, Result};

/// Marks a test whose schedules and faults Joggle searches.
#[proc_macro_attribute]
pub fn test(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    expand(arguments.into(), item.into()).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let options::Options { mut fields, faults, sweep } = options::parse(arguments.clone())?;
    let mode = if sweep { "sweep" } else { "stress" };
    let mut function: ItemFn = syn::parse2(item)?;
    let attributes = std::mem::take(&mut function.attrs);
    let signature = &function.sig;

    if let Some(keyword) = &signature.asyncness {
        if !attributes.iter().any(is_test) {
            let message =
                "an async test needs a runtime: add its attribute, such as #[tokio::test]";
            return Err(Error::new_spanned(keyword, message));
        }
        // The runtime's attribute goes first, and leaves an ordinary function.
        return Ok(quote!(#(#attributes)* #[::joggle::test(#arguments)] #function));
    }
    if !signature.inputs.is_empty() || !signature.generics.params.is_empty() {
        return Err(Error::new_spanned(signature, "a test takes no arguments and no generics"));
    }

    let mut kept = Vec::new();
    for attribute in attributes.into_iter().filter(|attribute| !is_test(attribute)) {
        if attribute.path().is_ident("should_panic") {
            let expected = expected_panic(&attribute)?;
            fields.push(quote!(should_panic: ::core::option::Option::Some(#expected)));
        } else {
            kept.push(attribute);
        }
    }
    let name = &signature.ident;
    let text = name.to_string();
    let ignore = (!kept.iter().any(|attribute| attribute.path().is_ident("ignore"))).then(|| {
        quote! {
            #[cfg_attr(
                not(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64")),
                ignore = "Joggle runs unmodified code only on x86-64 Linux with glibc"
            )]
        }
    });
    Ok(quote! {
        #[::core::prelude::v1::test]
        #ignore
        #(#kept)*
        fn #name() {
            #function
            #[allow(clippy::needless_update)]
            static JOGGLE_TEST: ::joggle::__private::Test = ::joggle::__private::Test {
                // `joggle test` finds marked tests by looking for this text in the binary.
                marker: ::core::concat!(
                    "\0joggle-test-1\0", ::core::module_path!(), "::", #text,
                    "\0", #mode, "\0", #faults, "\0",
                ),
                package: ::core::env!("CARGO_PKG_NAME"),
                file: ::core::file!(),
                body: || ::joggle::__private::Verdict::verdict(#name()),
                probe: |cell| cell.load(::core::sync::atomic::Ordering::SeqCst),
                options: ::joggle::__private::Options {
                    #(#fields,)*
                    ..::joggle::__private::Options::DEFAULT
                },
            };
            ::joggle::__private::run(&JOGGLE_TEST)
        }
    })
}

/// Whether this is `#[test]` under any path, a runtime's included.
fn is_test(attribute: &Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|segment| segment.ident == "test")
}

/// The text that `#[should_panic]` wants in the message. Empty text matches any.
fn expected_panic(attribute: &Attribute) -> Result<TokenStream> {
    match &attribute.meta {
        Meta::Path(_) => Ok(quote!("")),
        Meta::NameValue(pair) => {
            let text = &pair.value;
            Ok(quote!(#text))
        }
        Meta::List(_) => {
            let mut expected = quote!("");
            attribute.parse_nested_meta(|option| {
                if !option.path.is_ident("expected") {
                    return Err(option.error("expected `expected = \"text\"`"));
                }
                let text: LitStr = option.value()?.parse()?;
                expected = quote!(#text);
                Ok(())
            })?;
            Ok(expected)
        }
    }
}
