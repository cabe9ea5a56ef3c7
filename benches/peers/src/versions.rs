//! Evaluates callqueue's side of a row for today's source, and for an earlier commit if
//! `against.sh` has added one.

/// Today's version comes first.
pub const NAMES: [&str; 2] = ["callqueue", "earlier"];

/// Takes an expression that starts with `ours::`, and gives a `Vec` with its value for each version.
macro_rules! each_version {
    ($ours:ident :: $($rest:tt)*) => {
        each_version!($ours => $ours::$($rest)*)
    };
    ($ours:ident => $value:expr) => {
        vec![
            {
                use crate::today as $ours;
                $value
            },
            #[cfg(feature = "earlier")]
            {
                use crate::earlier as $ours;
                $value
            },
        ]
    };
}

/// Like `each_version!`, for an expression that sets up a contestant.
macro_rules! enter {
    ($ours:ident :: $($rest:tt)*) => {{
        let mut names = crate::versions::NAMES.into_iter();
        each_version!($ours => {
            crate::race::contestant(names.next().unwrap(), move || $ours::$($rest)*)
        })
    }};
}

/// Today's time over the earlier commit's, from one time for each version.
pub fn over_earlier(times: &[f64]) -> Option<f64> {
    times.get(1).map(|earlier| times[0] / earlier)
}
