use std::error::Error;
use std::fmt;

use super::{Report, WorkLabel};

/// A flush gave up because work kept making more work. Nothing was dropped, and the next flush
/// carries on with a fresh count. Its `Display` names the culprits, and gives advice.
///
/// ```
/// use callqueue::{CallQueue, Config, Deferrer};
///
/// fn relayout(defer: Deferrer) {
///     defer.push_named("redraw", |_| ()).unwrap();
///     defer.clone().push_named("relayout", |_| relayout(defer)).unwrap();
/// }
///
/// let mut queue = CallQueue::with_config(Config::new().runaway_limit(1000));
/// relayout(queue.deferrer());
/// let runaway = queue.flush(&mut ()).unwrap_err();
/// assert_eq!(runaway.culprits.len(), 1);
/// assert!(runaway.to_string().starts_with("`relayout`"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Runaway {
    /// The calls and resumes that the flush ran.
    pub calls: usize,
    /// The work that is still ready to run, most numerous first. So that making it takes little
    /// time, it may be [cut short](Report::is_cut_short).
    pub report: Report,
    /// The work that queued itself again, directly or through other work. What that only defers on
    /// the side is left out.
    ///
    /// This is a best effort, from the last calls before the limit. If they showed no cycle, the
    /// most numerous ready work stands in. Work that runs away in many scopes is listed for three.
    pub culprits: Vec<WorkLabel>,
    pub(crate) cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Chain,
    WakesItself,
    OtherThread,
    Unknown,
}

impl Runaway {
    fn lead(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_NAMED: usize = 4;

        let advice = match (self.cause, self.culprits.len()) {
            (Cause::Unknown, _) | (_, 0) => return Ok(()),
            (Cause::Chain, 1) => "keeps queueing itself, so give that chain an end",
            (Cause::Chain, _) => {
                "keep queueing themselves or each other, so give that chain an end"
            }
            (Cause::WakesItself, count) => {
                if count == 1 {
                    "keeps waking itself"
                } else {
                    "are ready again at once, as each keeps waking itself"
                }
            }
            (Cause::OtherThread, _) => {
                "comes from another thread faster than the flush runs it, so use `flush_once` or `flush_for`"
            }
        };
        for (place, culprit) in self.culprits.iter().take(MOST_NAMED).enumerate() {
            let is_last = place + 1 == self.culprits.len();
            write!(
                f,
                "{}{culprit}",
                if place == 0 {
                    ""
                } else if is_last {
                    " and "
                } else {
                    ", "
                }
            )?;
        }
        if self.culprits.len() > MOST_NAMED {
            write!(f, " and {} more", self.culprits.len() - MOST_NAMED)?;
        }
        write!(f, " {advice}")?;
        f.write_str(": ")
    }
}

impl fmt::Display for Runaway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lead(f)?;
        write!(f, "the flush ran {} calls and did not end", self.calls)?;
        f.write_str(match self.cause {
            Cause::WakesItself => {
                ". `yield_now` goes on in the same flush, so a loop should await `co.next_frame()`. \
                 If it awaits a tokio channel, flush inside `tokio::task::unconstrained`"
            }
            _ => ". To repeat work once a frame, use `push_next_frame` or `co.next_frame()`",
        })
    }
}

impl Error for Runaway {}
