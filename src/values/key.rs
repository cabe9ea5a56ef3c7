use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::num::{NonZero, NonZeroU64};
use std::sync::Arc;

use foldhash::quality::FixedState;

use super::text::OneLine;

/// The longest text that needs no allocation.
const SHORT: usize = 22;

/// Names a scope, a coroutine or a keyed call: text, an integer, or both.
///
/// It owns its text, so it outlives the library that made it. Up to 22 bytes of text need no
/// allocation. Making a longer key allocates, even for a push that is then refused, and cloning one
/// does not. Integers are equal by value, whatever their type, and may be [`NonZero`]. Its `Display`
/// escapes line breaks and other controls.
///
/// ```
/// use callqueue::Key;
///
/// assert_eq!(Key::from(7_u8), Key::from(7_u64));
/// assert_ne!(Key::from(7), Key::from("7"));
/// assert_eq!(Key::from(("enemy", 7)).to_string(), "enemy#7");
/// ```
#[derive(PartialEq, Eq)]
pub struct Key(Repr);

/// Text that fits is always `Short`, so equal keys have equal fields.
#[derive(PartialEq, Eq)]
enum Repr {
    Short(Short),
    /// Shared, so that cloning a key never allocates.
    Long(Arc<Long>),
}

/// It is built and read in whole words. Copying a key that was written byte by byte stalls the
/// processor, and made `push_named` twice as slow.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Short {
    /// The first 16 bytes of the text, in little-endian order, and padded with zeros.
    head: [u64; 2],
    /// Six more bytes, then the length, then the form.
    tail: NonZeroU64,
    magnitude: u64,
}

#[derive(PartialEq, Eq, Hash)]
struct Long {
    form: Form,
    text: Box<str>,
    magnitude: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    Text,
    Number,
    Negative,
    TextAndNumber,
    TextAndNegative,
}

const FORMS: [Form; 5] =
    [Form::Text, Form::Number, Form::Negative, Form::TextAndNumber, Form::TextAndNegative];
/// Set in every `tail`, so that none is zero.
const MARK: NonZeroU64 = NonZeroU64::new(1 << 63).unwrap();

impl Short {
    const EMPTY: Self = Self { head: [0; 2], tail: MARK, magnitude: 0 };
}

/// At most 23 bytes in little-endian words, padded with zeros. Its code is small enough for a push
/// to inline.
#[inline(always)]
fn words(text: &[u8]) -> [u64; 3] {
    // The reads may overlap, and then bring the same bytes to the same place.
    let len = text.len();
    if let (Some(&first), Some(&end)) = (text.first_chunk(), text.last_chunk()) {
        // It shifts in two steps, as one by 64 bits would overflow.
        let end_from = |start: usize| u64::from_le_bytes(end) >> 8 >> (8 * (start + 7 - len));
        return match text[8..].first_chunk() {
            Some(&second) => [u64::from_le_bytes(first), u64::from_le_bytes(second), end_from(16)],
            None => [u64::from_le_bytes(first), end_from(8), 0],
        };
    }
    let half = |bytes: &[u8; 4]| u64::from(u32::from_le_bytes(*bytes));
    let byte = |at: usize| u64::from(text[at]) << (8 * at);
    let word = match (text.first_chunk(), text.last_chunk()) {
        (Some(low), Some(high)) => half(low) | half(high) << (8 * (len - 4)),
        _ if len > 0 => byte(0) | byte(len / 2) | byte(len - 1),
        _ => 0,
    };
    [word, 0, 0]
}

impl Key {
    /// Displays its text as it was given, even with line breaks.
    ///
    /// ```
    /// let key = callqueue::Key::from("two\nlines");
    /// assert_eq!(key.to_string(), r"two\nlines");
    /// assert_eq!(key.unescaped().to_string(), "two\nlines");
    /// ```
    pub fn unescaped(&self) -> impl fmt::Display {
        Unescaped(self)
    }

    /// A key for a block that is not in use.
    pub(crate) const EMPTY: Self = Self(Repr::Short(Short::EMPTY));

    #[inline(always)]
    fn new(form: Form, text: &str, magnitude: u64) -> Self {
        #[inline(never)]
        fn long(form: Form, text: &str, magnitude: u64) -> Arc<Long> {
            Arc::new(Long { form, text: text.into(), magnitude })
        }
        if text.len() > SHORT {
            return Self(Repr::Long(long(form, text, magnitude)));
        }
        let [low, high, rest] = words(text.as_bytes());
        let tail = MARK | rest | (text.len() as u64) << 48 | (form as u64) << 56;
        Self(Repr::Short(Short { head: [low, high], tail, magnitude }))
    }

    #[inline(always)]
    fn numbered(text: Option<&str>, number: i128) -> Self {
        let form = match (text, number < 0) {
            (None, false) => Form::Number,
            (None, true) => Form::Negative,
            (Some(_), false) => Form::TextAndNumber,
            (Some(_), true) => Form::TextAndNegative,
        };
        Self::new(form, text.unwrap_or_default(), number.unsigned_abs() as u64)
    }

    /// Short text is unpacked into `buffer`.
    fn parts<'a>(&'a self, buffer: &'a mut [u8; 24]) -> (Form, &'a [u8], u64) {
        match &self.0 {
            Repr::Short(Short { head, tail, magnitude }) => {
                let words = [head[0], head[1], tail.get() & !MARK.get()];
                buffer.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
                (FORMS[usize::from(buffer[23])], &buffer[..buffer[22].into()], *magnitude)
            }
            Repr::Long(long) => (long.form, long.text.as_bytes(), long.magnitude),
        }
    }

    /// Replaces a key that holds no memory. Moving a key copies it by way of the stack, in pieces
    /// that stall the processor, and makes `push_once` a sixth slower.
    #[inline(always)]
    pub(crate) fn copy_to(&self, place: &mut Self) {
        debug_assert_eq!(place.heap_bytes(), 0);
        std::mem::forget(std::mem::replace(place, self.clone()));
    }

    /// A hash for the queue's own tables. With the fast hasher, the numbers of some words cluster.
    #[expect(clippy::manual_hash_one, reason = "that is not inlined, and takes four times as long")]
    #[inline(always)]
    pub(crate) fn digest(&self, salt: u64) -> u64 {
        let mut hasher = FixedState::with_seed(salt).build_hasher();
        self.hash(&mut hasher);
        hasher.finish()
    }

    #[inline(always)]
    pub(crate) fn heap_bytes(&self) -> usize {
        match &self.0 {
            Repr::Short(_) => 0,
            Repr::Long(long) => size_of::<([usize; 2], Long)>() + long.text.len(),
        }
    }
}

impl Clone for Key {
    // Word by word, for the reason given at `Short`.
    #[inline(always)]
    fn clone(&self) -> Self {
        Self(match self.0 {
            Repr::Short(Short { head: [low, high], tail, magnitude }) => {
                Repr::Short(Short { head: [low, high], tail, magnitude })
            }
            Repr::Long(ref long) => Repr::Long(long.clone()),
        })
    }
}

impl Drop for Key {
    /// Dropping an `Arc` in its place would force every key into memory, where the processor stalls
    /// on copying it. That is half the time of a `push_named`.
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn release(_: Arc<Long>) {}

        // Looking first spares a short key the write.
        if let Repr::Long(_) = self.0 {
            if let Repr::Long(long) = std::mem::replace(&mut self.0, Repr::Short(Short::EMPTY)) {
                release(long);
            }
        }
    }
}

impl Hash for Key {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Repr::Short(Short { head, tail, magnitude }) => {
                state.write_u64(head[0]);
                state.write_u64(head[1]);
                state.write_u64(tail.get());
                state.write_u64(*magnitude);
            }
            Repr::Long(long) => long.hash(state),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        OneLine(self.unescaped()).fmt(f)
    }
}

struct Unescaped<'a>(&'a Key);

impl fmt::Display for Unescaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buffer = [0; 24];
        let (form, text, magnitude) = self.0.parts(&mut buffer);
        let text = String::from_utf8_lossy(text);
        let separator = match form {
            Form::Text => return f.pad(&text),
            Form::Number => "",
            Form::Negative => "-",
            Form::TextAndNumber => "#",
            Form::TextAndNegative => "#-",
        };
        // Padding needs the whole text first, and so an allocation.
        if f.width().or(f.precision()).is_none() {
            return write!(f, "{text}{separator}{magnitude}");
        }
        f.pad(&format!("{text}{separator}{magnitude}"))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts(&mut [0; 24]).0 {
            Form::Text => write!(f, "Key({:?})", self.unescaped().to_string()),
            _ => write!(f, "Key({self})"),
        }
    }
}

impl From<&str> for Key {
    #[inline]
    fn from(text: &str) -> Self {
        Self::new(Form::Text, text, 0)
    }
}

impl From<String> for Key {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Key {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<&Key> for Key {
    fn from(key: &Key) -> Self {
        key.clone()
    }
}

macro_rules! from_integers {
    ($($integer:ty)*) => {$(
        impl From<$integer> for Key {
            #[inline]
            fn from(number: $integer) -> Self {
                Self::numbered(None, number as i128)
            }
        }

        impl From<(&str, $integer)> for Key {
            #[inline]
            fn from((text, number): (&str, $integer)) -> Self {
                Self::numbered(Some(text), number as i128)
            }
        }

        impl From<NonZero<$integer>> for Key {
            #[inline]
            fn from(number: NonZero<$integer>) -> Self {
                number.get().into()
            }
        }

        impl From<(&str, NonZero<$integer>)> for Key {
            #[inline]
            fn from((text, number): (&str, NonZero<$integer>)) -> Self {
                (text, number.get()).into()
            }
        }
    )*};
}

from_integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
