//! Reads as much of a test function as the attribute needs: its attributes, name and shape.

use crate::Error;
use proc_macro::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};

pub(crate) struct Function {
    pub(crate) attributes: Vec<Attribute>,
    /// Everything after the attributes.
    pub(crate) rest: TokenStream,
    pub(crate) name: Ident,
    /// Where `async` is, if it is there.
    pub(crate) asyncness: Option<Span>,
}

pub(crate) struct Attribute {
    /// The `#` and the brackets.
    pub(crate) tokens: [TokenTree; 2],
    /// The last name of its path.
    pub(crate) name: String,
    /// What follows the path.
    arguments: Vec<TokenTree>,
}

/// Opens the invisible groups that `macro_rules!` puts around its arguments.
fn flatten(tokens: TokenStream) -> Vec<TokenTree> {
    let open = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => flatten(group.stream()),
        token => vec![token],
    };
    tokens.into_iter().flat_map(open).collect()
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

impl Function {
    pub(crate) fn parse(item: TokenStream) -> Result<Self, Error> {
        let mut tokens: Vec<_> = item.into_iter().collect();
        if let [TokenTree::Group(whole)] = &tokens[..] {
            tokens = whole.stream().into_iter().collect();
        }
        let (mut attributes, mut rest) = (Vec::new(), &tokens[..]);
        while let [hash, TokenTree::Group(brackets), after @ ..] = rest
            && is(hash, "#")
        {
            attributes.push(Attribute::new(hash, brackets));
            rest = after;
        }
        let rest: TokenStream = rest.iter().cloned().collect();

        let words = flatten(rest.clone());
        let keyword = words.iter().position(|word| is(word, "fn")).unwrap_or(words.len());
        let (qualifiers, signature) = words.split_at(keyword);
        let [_, TokenTree::Ident(name), after_name, ..] = signature else {
            return Err(Error::new(Span::call_site(), "#[joggle::test] goes on a function"));
        };
        let asyncness = qualifiers.iter().find(|word| is(word, "async")).map(TokenTree::span);
        let is_bare = matches!(after_name, TokenTree::Group(inputs) if inputs.stream().is_empty());
        // A runtime's attribute may supply the arguments of an async test.
        if !is_bare && asyncness.is_none() {
            return Err(Error::new(name.span(), "a test takes no arguments and no generics"));
        }
        Ok(Self { attributes, rest, name: name.clone(), asyncness })
    }
}

impl Attribute {
    fn new(hash: &TokenTree, brackets: &Group) -> Self {
        let mut path = flatten(brackets.stream());
        let in_path = |token: &&TokenTree| matches!(token, TokenTree::Ident(_)) || is(token, ":");
        let arguments = path.split_off(path.iter().take_while(in_path).count());
        let name = path.last().map(ToString::to_string).unwrap_or_default();
        Self { tokens: [hash.clone(), brackets.clone().into()], name, arguments }
    }

    /// For `#[should_panic]`, the expression for the text that it wants in the message.
    pub(crate) fn expected_panic(&self) -> Result<TokenStream, Error> {
        let mistake = || Error::new(self.tokens[1].span(), "expected `expected = \"text\"`");
        match &self.arguments[..] {
            [] => Ok(crate::code("\"\"")),
            [TokenTree::Group(list)] => match &flatten(list.stream())[..] {
                [key, equals, text, ..] if is(key, "expected") && is(equals, "=") => {
                    Ok(text.clone().into())
                }
                _ => Err(mistake()),
            },
            [equals, text @ ..] if is(equals, "=") => Ok(text.iter().cloned().collect()),
            _ => Err(mistake()),
        }
    }
}
