//! Ends work and scopes.
//!
//! | File | Job |
//! |---|---|
//! | `end` | Takes work out of the stores |
//! | `retire` | Takes closed scopes out of the tree |
//! | `task` | Cancels one timer or coroutine |
//! | `children` | Ends children with their parent |
//! | `stop` | Cancels coroutines by name |
//! | `scopes` | Cancels all the work of a scope |
//! | `close_soon` | Closes scopes between two pieces of work |
//! | `shutdown` | Ends a queue that has been dropped |

mod children;
mod close_soon;
mod end;
mod retire;
mod scopes;
mod shutdown;
mod stop;
mod task;

pub(super) use close_soon::label_of_close;
pub(crate) use scopes::Cancel;
