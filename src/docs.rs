//! The manual. These modules exist only in the documentation.

// Each page defines its links for the repository. The first definition wins, so these replace them.
macro_rules! pages {
    ($($page:ident)*) => {$(
        #[doc = include_str!("docs_links.md")]
        #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
        pub mod $page {}
    )*};
}

pages!(guide promises equivalents performance architecture checking);
