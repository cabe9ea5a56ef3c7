use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// The longest text that needs no allocation.
const SHORT: usize = 22;

/// Names a scope, a coroutine or a keyed call: text, an integer, or both.
///
/// It owns its text, so it outlives the library that made it. Up to 22 bytes of text need no
/// allocation. Making a longer key allocates, even for a push that is then refused, and cloning one
/// does not. Integers are equal by value, whatever their type.
///
/// ```
/// use callqueue::Key;
///
/// assert_eq!(Key::from(7_u8), Key::from(7_u64));
/// assert_ne!(Key::from(7), Key::from("7"));
/// assert_eq!(Key::from(("enemy", 7)).to_string(), "enemy#7");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Key(Repr);

/// Text that fits is always `Short`, and is padded with zeros, so equal keys have equal fields.
#[derive(Clone, PartialEq, Eq)]
enum Repr {
    Short {
        form: Form,
        len: u8,
        text: [u8; SHORT],
        magnitude: u64,
    },
    /// Shared, so that cloning a key never allocates.
    Long(Arc<Long>),
}

#[derive(PartialEq, Eq)]
struct Long {
    form: Form,
    text: Box<str>,
    magnitude: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Text,
    Number,
    Negative,
    TextAndNumber,
    TextAndNegative,
}

impl Key {
    #[inline]
    fn new(form: Form, text: &str, magnitude: u64) -> Self {
        if text.len() > SHORT {
            return Self(Repr::Long(Arc::new(Long { form, text: text.into(), magnitude })));
        }
        let mut padded = [0; SHORT];
        padded[..text.len()].copy_from_slice(text.as_bytes());
        Self(Repr::Short { form, len: text.len() as u8, text: padded, magnitude })
    }

    #[inline]
    fn numbered(text: Option<&str>, number: i128) -> Self {
        let form = match (text, number < 0) {
            (None, false) => Form::Number,
            (None, true) => Form::Negative,
            (Some(_), false) => Form::TextAndNumber,
            (Some(_), true) => Form::TextAndNegative,
        };
        Self::new(form, text.unwrap_or_default(), number.unsigned_abs() as u64)
    }

    #[inline]
    fn parts(&self) -> (Form, &[u8], u64) {
        match &self.0 {
            Repr::Short { form, len, text, magnitude } => {
                (*form, &text[..usize::from(*len)], *magnitude)
            }
            Repr::Long(long) => (long.form, long.text.as_bytes(), long.magnitude),
        }
    }

    /// A key for a slot that is not in use.
    pub(crate) const EMPTY: Self =
        Self(Repr::Short { form: Form::Text, len: 0, text: [0; SHORT], magnitude: 0 });

    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        match &self.0 {
            Repr::Short { .. } => 0,
            Repr::Long(long) => size_of::<([usize; 2], Long)>() + long.text.len(),
        }
    }
}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let (form, text, magnitude) = self.parts();
        // For an integer key this test is decided at compile time, and leaves one multiplication.
        if !text.is_empty() {
            state.write(text);
        }
        state.write_u64(magnitude);
        state.write_usize(text.len() << 3 | form as usize);
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (form, text, magnitude) = self.parts();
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
        match self.parts().0 {
            Form::Text => write!(f, "Key({:?})", self.to_string()),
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
    )*};
}

from_integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
