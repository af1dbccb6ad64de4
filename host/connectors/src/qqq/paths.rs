//! The UI path of each table and process.

use std::collections::HashMap;

use super::wire;

/// Path segments by node type and name. A page is nested under the apps that contain it.
pub(super) struct Paths(HashMap<(String, String), Vec<String>>);

impl Paths {
    pub(super) fn new(overview: &wire::Overview) -> Self {
        let mut paths = HashMap::new();
        let mut pending: Vec<_> = overview.app_tree.iter().map(|it| (it, Vec::new())).collect();
        while let Some((node, mut path)) = pending.pop() {
            path.push(node.name.clone());
            pending.extend(node.children.iter().map(|child| (child, path.clone())));
            paths.insert((node.kind.clone(), node.name.clone()), path);
        }
        Self(paths)
    }

    pub(super) fn of_table(&self, name: &str) -> Vec<String> {
        self.find("TABLE", name).cloned().unwrap_or_else(|| vec![name.into()])
    }

    pub(super) fn find(&self, kind: &str, name: &str) -> Option<&Vec<String>> {
        self.0.get(&(kind.into(), name.into()))
    }
}
