//! A script's tokens. A reload compares these, so that spaces, line ends and comments are no change.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;
use std::rc::Rc;

use mlua::{ExternalResult, Result};
use piccolo::compiler::interning::BasicInterner;
use piccolo::compiler::lexer::{Lexer, Token};

/// Each token with the line on which it begins, counted from 1 as Lua does.
pub struct Tokens(Vec<(usize, Token<Rc<[u8]>>)>);

impl Tokens {
    pub fn read(source: &[u8]) -> Result<Self> {
        let (mut lexer, mut tokens) = (Lexer::new(source, BasicInterner::default()), Vec::new());
        loop {
            lexer.skip_whitespace().into_lua_err()?;
            let line = lexer.line_number().0 as usize + 1;
            match lexer.read_token().into_lua_err()? {
                Some(token) => tokens.push((line, token)),
                None => return Ok(Self(tokens)),
            }
        }
    }

    pub fn hash_of(&self, lines: &RangeInclusive<usize>) -> u64 {
        let first = self.0.partition_point(|(line, _)| line < lines.start());
        hash(self.0[first..].iter().take_while(|(line, _)| lines.contains(line)))
    }

    pub fn hash_outside(&self, ranges: impl Iterator<Item = RangeInclusive<usize>>) -> u64 {
        let inside: HashSet<usize> = ranges.flatten().collect();
        hash(self.0.iter().filter(|(line, _)| !inside.contains(line)))
    }
}

fn hash<'a>(tokens: impl Iterator<Item = &'a (usize, Token<Rc<[u8]>>)>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (_, token) in tokens {
        std::mem::discriminant(token).hash(&mut hasher);
        match token {
            Token::Name(text) | Token::String(text) => text.hash(&mut hasher),
            Token::Integer(number) => number.hash(&mut hasher),
            Token::Float(number) => number.to_bits().hash(&mut hasher),
            _ => {}
        }
    }
    hasher.finish()
}
