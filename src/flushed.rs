/// What a flush did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flushed {
    /// The calls it ran and the coroutines it resumed.
    pub calls: usize,
    /// How often the buffers flipped. Work queued during one round runs in the next.
    pub rounds: usize,
    /// Whether it left work that another flush would run now.
    pub remaining: bool,
}
