//! The DAG of a workflow's steps. An edge runs from a step to one that needs it.
//!
//! Nothing here recurses, so a chain may be as long as the step limit allows.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{astar, kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed, Walker};

#[derive(Debug)]
pub(crate) struct Graph {
    edges: DiGraph<(), ()>,
    order: Vec<NodeIndex>,
}

impl Graph {
    /// Builds the graph from each step's needs. A cycle comes back as steps that each need the next.
    pub(super) fn new(needs: &[BTreeSet<usize>]) -> Result<Self, Vec<usize>> {
        let mut edges = DiGraph::new();
        let nodes: Vec<NodeIndex> = needs.iter().map(|_| edges.add_node(())).collect();
        for (step, needs) in needs.iter().enumerate() {
            edges.extend_with_edges(needs.iter().map(|need| (nodes[*need], nodes[step])));
        }
        match toposort(&edges, None) {
            Ok(order) => Ok(Self { edges, order }),
            Err(cycle) => Err(find_cycle(&edges).unwrap_or_else(|| vec![cycle.node_id().index()])),
        }
    }

    pub(crate) fn needs(&self, step: usize) -> impl Iterator<Item = usize> {
        self.edges.neighbors_directed(NodeIndex::new(step), Incoming).map(NodeIndex::index)
    }

    pub(crate) fn dependents(&self, step: usize) -> impl Iterator<Item = usize> {
        self.edges.neighbors_directed(NodeIndex::new(step), Outgoing).map(NodeIndex::index)
    }

    /// Every step, each after those that it needs.
    pub(crate) fn order(&self) -> impl Iterator<Item = usize> {
        self.order.iter().map(|node| node.index())
    }

    /// A step and all that it depends on.
    pub(crate) fn upstream(&self, step: usize) -> BTreeSet<usize> {
        let reversed = Reversed(&self.edges);
        Dfs::new(reversed, NodeIndex::new(step)).iter(reversed).map(NodeIndex::index).collect()
    }

    /// These steps and all that depends on them.
    pub(crate) fn downstream(&self, steps: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        let mut search = Dfs::empty(&self.edges);
        search.stack.extend(steps.into_iter().map(NodeIndex::new));
        search.iter(&self.edges).map(NodeIndex::index).collect()
    }

    /// Of these (source, reader) pairs, one whose source is not upstream of its reader.
    ///
    /// One pass over the graph answers for 128 sources, a bit each.
    pub(super) fn find_not_upstream(
        &self,
        pairs: impl Iterator<Item = (usize, usize)>,
    ) -> Option<(usize, usize)> {
        let mut readers = BTreeMap::<usize, Vec<usize>>::new();
        for (source, reader) in pairs.filter(|(source, reader)| {
            !self.dependents(*source).take(8).any(|next| next == *reader)
        }) {
            readers.entry(source).or_default().push(reader);
        }
        let readers: Vec<_> = readers.into_iter().collect();
        readers.chunks(128).find_map(|chunk| {
            let mut reached = vec![0u128; self.order.len()];
            for (bit, (source, _)) in chunk.iter().enumerate() {
                reached[*source] = 1 << bit;
            }
            for step in self.order() {
                reached[step] =
                    self.needs(step).fold(reached[step], |bits, need| bits | reached[need]);
            }
            chunk.iter().enumerate().find_map(|(bit, (source, readers))| {
                let stray = readers
                    .iter()
                    .find(|reader| *reader == source || reached[**reader] >> bit & 1 == 0);
                stray.map(|reader| (*source, *reader))
            })
        })
    }
}

fn find_cycle(edges: &DiGraph<(), ()>) -> Option<Vec<usize>> {
    let is_cycle =
        |group: &Vec<NodeIndex>| group.len() > 1 || edges.contains_edge(group[0], group[0]);
    let start = kosaraju_scc(edges).into_iter().find(is_cycle)?.into_iter().min()?;
    let (_, path) =
        astar(Reversed(edges), start, |node| edges.contains_edge(start, node), |_| 1, |_| 0)?;
    Some(path.into_iter().map(NodeIndex::index).collect())
}
