//! Finds the work that keeps a flush going, by noting which work queues which.
//!
//! Each name that queues anything is a node of a graph, and the culprits are the nodes on a cycle.
//! All of it lies on the stack, since the flush may yet end well, and then must not have allocated.

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;

use crate::ready::Identity;
use crate::values::{Cause, Key, WorkLabel};

/// One bit for each node.
type Nodes = u32;
const MOST_NODES: usize = Nodes::BITS as usize;

pub(crate) struct Watch {
    nodes: [Option<Node>; MOST_NODES],
    text: Text,
    runs: usize,
    saw_other_thread: bool,
}

const _: () = assert!(size_of::<Watch>() <= 8 << 10);

struct Node {
    digest: u64,
    name: Range<u16>,
    location: Range<u16>,
    is_coroutine: bool,
    wakes_itself: bool,
    /// The nodes that it has queued.
    queues: Nodes,
    /// Those that came through the inbox while it ran. They count if no other thread was at work.
    may_queue: Nodes,
    /// The first few scopes in which it queued a node.
    scopes: [Key; 3],
    scope_count: u8,
}

/// The nodes' names and locations, one after the other.
struct Text {
    bytes: [u8; 3840],
    len: u16,
}

impl Text {
    fn add(&mut self, text: impl Display) -> Option<Range<u16>> {
        let mut free = &mut self.bytes[usize::from(self.len)..];
        write!(free, "{text}").ok()?;
        let left = free.len();
        let end = (self.bytes.len() - left) as u16;
        Some(std::mem::replace(&mut self.len, end)..end)
    }

    fn get(&self, range: &Range<u16>) -> String {
        String::from_utf8_lossy(&self.bytes[range.start.into()..range.end.into()]).into()
    }
}

/// One call or resume that has just run.
pub(crate) struct WatchedRun<'a> {
    watch: &'a mut Watch,
    identity: &'a Identity,
    digest: u64,
    scope: Key,
}

impl WatchedRun<'_> {
    pub(crate) fn note_queued(&mut self, queued: &Identity, is_certain: bool) {
        let Some(from) = self.watch.find(self.digest).or_else(|| self.watch.add(self.identity))
        else {
            return;
        };
        let (Some(to), Some(node)) =
            (self.watch.find(queued.digest()), &mut self.watch.nodes[from])
        else {
            return;
        };
        *if is_certain { &mut node.queues } else { &mut node.may_queue } |= 1 << to;
        let (known, free) = node.scopes.split_at_mut(node.scope_count.into());
        if let (false, Some(place)) = (known.contains(&self.scope), free.first_mut()) {
            *place = self.scope.clone();
            node.scope_count += 1;
        }
    }

    pub(crate) fn note_woke_itself(self) {
        if let Some(node) =
            self.watch.find(self.digest).and_then(|at| self.watch.nodes[at].as_mut())
        {
            node.wakes_itself = true;
        }
    }
}

impl Watch {
    pub(crate) fn new() -> Self {
        let text = Text { bytes: [0; 3840], len: 0 };
        Self { nodes: [const { None }; MOST_NODES], text, runs: 0, saw_other_thread: false }
    }

    pub(crate) fn note_run<'a>(&'a mut self, identity: &'a Identity, scope: Key) -> WatchedRun<'a> {
        self.runs += 1;
        WatchedRun { watch: self, identity, digest: identity.digest(), scope }
    }

    pub(crate) fn note_other_thread(&mut self) {
        self.saw_other_thread = true;
    }

    pub(super) fn runs(&self) -> usize {
        self.runs
    }

    fn nodes(&self) -> impl Iterator<Item = (usize, &Node)> {
        self.nodes.iter().map_while(Option::as_ref).enumerate()
    }

    fn find(&self, digest: u64) -> Option<usize> {
        self.nodes().position(|(_, node)| node.digest == digest)
    }

    /// `None` if there is no room for it.
    fn add(&mut self, identity: &Identity) -> Option<usize> {
        let place = self.nodes.iter().position(Option::is_none)?;
        let location = match identity.origin.file_and_line() {
            Some((file, line)) => self.text.add(format_args!("{file}:{line}"))?,
            None => 0..0,
        };
        self.nodes[place] = Some(Node {
            digest: identity.digest(),
            name: self.text.add(&identity.name)?,
            location,
            is_coroutine: identity.is_coroutine,
            wakes_itself: false,
            queues: 0,
            may_queue: 0,
            scopes: [Key::EMPTY; 3],
            scope_count: 0,
        });
        Some(place)
    }

    /// The nodes that lead back to themselves.
    fn on_a_cycle(&self) -> impl Iterator<Item = &Node> {
        let mut reaches: [Nodes; MOST_NODES] = [0; MOST_NODES];
        for (at, node) in self.nodes() {
            reaches[at] = node.queues | if self.saw_other_thread { 0 } else { node.may_queue };
        }
        for (through, _) in self.nodes() {
            let further = reaches[through];
            reaches.iter_mut().filter(|it| **it & 1 << through != 0).for_each(|it| *it |= further);
        }
        self.nodes().filter(move |&(at, _)| reaches[at] & 1 << at != 0).map(|(_, node)| node)
    }

    pub(super) fn sees_a_cycle(&self) -> bool {
        self.on_a_cycle().next().is_some()
    }

    /// The culprits, and what they do. `busiest` stands in if no cycle was seen.
    pub(crate) fn verdict(
        &self,
        was_sent_calls: bool,
        busiest: Option<WorkLabel>,
    ) -> (Vec<WorkLabel>, Cause) {
        if !self.sees_a_cycle() {
            let is_outpaced = was_sent_calls || self.saw_other_thread;
            return (
                Vec::from_iter(busiest),
                if is_outpaced { Cause::OtherThread } else { Cause::Unknown },
            );
        }
        let labels = self.on_a_cycle().flat_map(|node| {
            node.scopes[..node.scope_count.into()].iter().map(|scope| WorkLabel {
                name: self.text.get(&node.name),
                scope: scope.unescaped().to_string(),
                location: (!node.location.is_empty()).then(|| self.text.get(&node.location)),
                is_coroutine: node.is_coroutine,
            })
        });
        let cause = if self.on_a_cycle().all(|node| node.wakes_itself) {
            Cause::WakesItself
        } else {
            Cause::Chain
        };
        (labels.collect(), cause)
    }
}
