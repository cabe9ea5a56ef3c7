mod worker;

// A longer name moves the code, so that a stale pointer into the first version shows.
const VERSION: &str = "second version";

/// More code, to the same end.
#[derive(godot::prelude::GodotClass)]
#[class(init, base = Object)]
struct OnlyInTheSecond;
