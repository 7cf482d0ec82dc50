//! The attribute's arguments.

use proc_macro2::TokenStream;
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{LitInt, Result};

/// The names of the variants of `joggle::Fault` that a test can opt in to.
const FAULTS: [&str; 7] =
    ["spawn", "descriptors", "eintr", "short_io", "full_pipe", "alloc", "stall"];

#[derive(Default)]
pub(crate) struct Options {
    /// Field initialisers of `joggle::__private::Options`.
    pub(crate) fields: Vec<TokenStream>,
    /// The faults that the test opts in to, with commas between.
    pub(crate) faults: String,
    pub(crate) sweep: bool,
}

pub(crate) fn parse(arguments: TokenStream) -> Result<Options> {
    let mut options = Options::default();
    let mut seen = Vec::new();
    let parser = syn::meta::parser(|option| {
        let name = option.path.require_ident()?.to_string();
        if seen.contains(&name) {
            return Err(option.error(format!("`{name}` is given twice")));
        }
        match name.as_str() {
            "faults" | "sweep" if !options.faults.is_empty() => {
                return Err(option.error("give `faults` or `sweep`, not both"));
            }
            "faults" | "sweep" => {
                (options.faults, options.sweep) = (faults(&option)?, name == "sweep")
            }
            "runs" | "max_steps" => options.fields.push(number(&option, u64::MAX)?),
            "cpus" => options.fields.push(number(&option, 1024)?),
            _ => {
                return Err(option.error(
                    "unknown option: expected `faults(..)`, `sweep(..)`, `runs = N`, \
                     `max_steps = N` or `cpus = N`",
                ));
            }
        }
        seen.push(name);
        Ok(())
    });
    parser.parse2(arguments)?;
    Ok(options)
}

fn faults(option: &ParseNestedMeta) -> Result<String> {
    let mut names = Vec::new();
    option.parse_nested_meta(|fault| {
        let name = fault.path.require_ident()?.to_string();
        if !FAULTS.contains(&name.as_str()) {
            return Err(
                fault.error(format!("unknown fault: expected one of {}", FAULTS.join(", ")))
            );
        }
        names.push(name);
        Ok(())
    })?;
    Ok(names.join(","))
}

fn number(option: &ParseNestedMeta, most: u64) -> Result<TokenStream> {
    let field = &option.path;
    let literal: LitInt = option.value()?.parse()?;
    match literal.base10_parse::<u64>()? {
        0 => Err(syn::Error::new(literal.span(), "must be at least 1")),
        value if value > most => {
            Err(syn::Error::new(literal.span(), format!("must be at most {most}")))
        }
        value => Ok(quote!(#field: #value)),
    }
}
