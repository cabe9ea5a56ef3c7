use std::any::TypeId;
use std::hash::{Hash, Hasher};

/// Tells whether a host and a plugin can share a queue.
///
/// It is equal for two that link the same compiled callqueue, and differs with another compiler,
/// crate version, feature set, dependency version or build profile. It does not cover the context
/// type, the global allocator, `RUSTFLAGS`, or edits to a local copy of this crate's source.
///
/// Compare the two through an `extern "C"` function, before any handle crosses over:
///
/// ```
/// // In the plugin:
/// #[unsafe(no_mangle)]
/// pub extern "C" fn callqueue_fingerprint() -> u64 {
///     callqueue::fingerprint()
/// }
///
/// // In the host, once it has looked that function up:
/// assert_eq!(callqueue_fingerprint(), callqueue::fingerprint());
/// ```
#[doc(alias = "abi", alias = "abi_version", alias = "build_id")]
#[must_use]
pub fn fingerprint() -> u64 {
    let mut hasher = Fnv(0xcbf2_9ce4_8422_2325);
    // The id of a type of ours depends on the compiler's version and on the crate's `-C metadata`,
    // into which cargo hashes the package, its features, its profile and all its dependencies.
    TypeId::of::<Fnv>().hash(&mut hasher);
    // Other build systems may put less into the metadata.
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    [cfg!(feature = "track-location"), cfg!(feature = "tracing")].hash(&mut hasher);
    hasher.finish()
}

/// The FNV-1a hash, which has no seed that could differ between two libraries.
struct Fnv(u64);

impl Hasher for Fnv {
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
