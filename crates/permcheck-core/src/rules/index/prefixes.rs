//! A trie of the literals that patterns start with.
//!
//! It looks only at the bytes in which they differ: a pattern compares the rest itself.

use std::ops::Range;

use super::Search;

#[derive(Clone, Debug)]
pub struct Prefixes {
    nodes: Vec<Node>,
    /// For each node, a run with its child for each byte from `lowest` on. The root stands for none.
    edges: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    /// How many bytes of the value lead here.
    depth: usize,
    lowest: u8,
    edges: Range<usize>,
    positions: Box<[usize]>,
}

impl Prefixes {
    pub fn new(sorted: &[(&[u8], Vec<usize>)]) -> Prefixes {
        let mut trie = Prefixes { nodes: vec![Node::default()], edges: Vec::new() };
        let mut pending = vec![(0, sorted)];
        while let Some((at, below @ [(first, positions), ..])) = pending.pop() {
            let depth =
                first.iter().zip(below[below.len() - 1].0).take_while(|(a, b)| a == b).count();
            let (here, longer) = below.split_at(usize::from(first.len() == depth));
            let lowest = longer.first().map_or(0, |(prefix, _)| prefix[depth]);
            let start = trie.edges.len();
            for group in longer.chunk_by(|a, b| a.0[depth] == b.0[depth]) {
                trie.edges.resize(start + usize::from(group[0].0[depth] - lowest), 0);
                trie.edges.push(trie.nodes.len() as u32);
                pending.push((trie.nodes.len(), group));
                trie.nodes.push(Node::default());
            }
            let positions =
                if here.is_empty() { Box::default() } else { positions.as_slice().into() };
            trie.nodes[at] = Node { depth, lowest, edges: start..trie.edges.len(), positions };
        }
        trie
    }

    #[inline]
    pub fn search(&self, value: &[u8], search: &mut Search<impl Fn(usize) -> bool>) {
        let mut node = &self.nodes[0];
        loop {
            search.try_each(&node.positions);
            let Some(byte) = value.get(node.depth) else { return };
            match self.edges[node.edges.clone()].get(usize::from(byte.wrapping_sub(node.lowest))) {
                None | Some(0) => return,
                Some(&child) => node = &self.nodes[child as usize],
            }
        }
    }
}
