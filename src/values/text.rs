//! Keeps users' text from forging lines, and long lists short, in all that the crate displays.

use std::fmt::{self, Display, Write};

/// The rows that a table shows of each kind, unless it is formatted with `{:#}`.
const MOST_ROWS: usize = 20;

/// Displays a value with line breaks and other controls escaped, as Rust source would write them.
///
/// Backslashes stay as they are, so paths stay readable and escaping twice changes nothing.
pub(super) struct OneLine<T>(pub(super) T);

/// Controls, Unicode's line and paragraph separators, and those that reorder the text behind them.
fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl<T: Display> Display for OneLine<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        struct Escaping<'a>(&'a mut dyn Write);

        impl Write for Escaping<'_> {
            fn write_str(&mut self, mut text: &str) -> fmt::Result {
                while let Some((at, found)) = text.char_indices().find(|it| needs_escape(it.1)) {
                    write!(self.0, "{}{}", &text[..at], found.escape_default())?;
                    text = &text[at + found.len_utf8()..];
                }
                self.0.write_str(text)
            }
        }

        // Padding needs the whole text first, and so an allocation.
        if f.width().or(f.precision()).is_some() {
            return f.pad(&self.to_string());
        }
        write!(Escaping(f), "{}", self.0)
    }
}

/// Writes the first rows, each on a new line, and then counts the rest as `kind`.
pub(super) fn write_rows<T>(
    f: &mut fmt::Formatter<'_>,
    (rows, kind): (&[T], &str),
    write_row: impl Fn(&mut fmt::Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    // A count in place of a single row would save nothing.
    let shown = if f.alternate() || rows.len() <= MOST_ROWS + 1 { rows.len() } else { MOST_ROWS };
    for row in &rows[..shown] {
        f.write_char('\n')?;
        write_row(f, row)?;
    }
    match rows.len() - shown {
        0 => Ok(()),
        more => write!(f, "\n{:>9} and {more} more {kind}", "..."),
    }
}
