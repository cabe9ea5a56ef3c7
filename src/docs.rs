//! The manual. These modules exist only in the documentation.

// Each page defines its links for the repository. The first definition wins, so these replace them.
macro_rules! pages {
    ($folder:literal: $($page:ident $({ $($inner:tt)* })?)*) => {$(
        #[doc = include_str!("docs_links.md")]
        #[doc = include_str!(concat!("../", $folder, "/", stringify!($page), ".md"))]
        pub mod $page { $(pages!($($inner)*);)? }
    )*};
}

pages! {
    "docs": promises equivalents performance architecture checking
    guide {
        "docs/guide": calls owners coroutines signals time saving testing threads sleeping debugging
        reloading stumbles left_out
    }
}
