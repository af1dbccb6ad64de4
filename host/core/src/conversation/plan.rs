//! A model's plan. Only its structure is validated: it is no evidence that anything was done.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{MAX_NAME, described, list, needs, text, typed};
use crate::arguments::Arguments;
use crate::catalog::{Input, Kind};
use crate::refusal::{Code, Refusal};

const STATUSES: [&str; 5] = ["pending", "in_progress", "completed", "blocked", "cancelled"];

/// Steps that depend on each other without a cycle, and the issues that concern them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    steps: Vec<Step>,
    #[serde(default)]
    issues: Vec<Issue>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Step {
    id: String,
    description: String,
    status: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    evidence: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Issue {
    id: String,
    description: String,
    #[serde(default)]
    steps: Vec<String>,
}

impl Plan {
    pub(super) fn inputs() -> Vec<Input> {
        let id = || Input::new("id", text(100)).required();
        let description = || Input::new("description", text(2000)).required();
        let statuses = Kind::Choice(STATUSES.map(Into::into).into());
        let step = Kind::Object(vec![
            id(),
            description(),
            Input { default: Some("pending".into()), ..Input::new("status", statuses) },
            Input::new("depends_on", list(text(100))),
            Input::new("evidence", list(text(MAX_NAME))),
        ]);
        let issue = Kind::Object(vec![id(), description(), Input::new("steps", list(text(100)))]);
        let revision = Kind::Integer { min: Some(1.into()), max: Some(u32::MAX.into()) };
        vec![
            described("plan_id", text(100), "The id that the gateway gave the plan."),
            described("expected_revision", revision, "The revision that you last read."),
            described(
                "steps",
                list(step),
                "Every step. `depends_on` holds steps' ids, and `evidence` the ids or urls of \
                 what you read.",
            ),
            described(
                "issues",
                list(issue),
                "Every open issue, with the ids of the steps that it concerns. A replacement \
                 needs it, and an empty list clears them.",
            ),
        ]
    }

    /// The plan in the checked `arguments` of `update_plan`. `None` if they only ask to read one.
    pub fn of(arguments: &Arguments) -> Result<Option<Self>, Refusal> {
        needs(arguments, "expected_revision", "plan_id")?;
        needs(arguments, "expected_revision", "steps")?;
        needs(arguments, "issues", "steps")?;
        match (arguments.get("plan_id"), arguments.get("steps")) {
            (Some(_), None) => return Ok(None),
            (None, None) => {
                let message = "Give `steps` to create a plan, or `plan_id` to read one.";
                return Err(Refusal::new(Code::MissingInput, message));
            }
            (Some(_), Some(_)) => {
                needs(arguments, "plan_id", "expected_revision")?;
                // Omitting `issues` is ambiguous: it could mean keep them or clear them.
                needs(arguments, "expected_revision", "issues")?;
            }
            (None, Some(_)) => {}
        }
        let plan: Self = typed(arguments.as_map())?;
        plan.check().map(|()| Some(plan))
    }

    /// Returns `[steps, issues]`.
    pub fn counts(&self) -> [usize; 2] {
        [self.steps.len(), self.issues.len()]
    }

    fn check(&self) -> Result<(), Refusal> {
        let places = index_by_id("steps", self.steps.iter().map(|step| &step.id))?;
        index_by_id("issues", self.issues.iter().map(|issue| &issue.id))?;
        let resolve = |ids: &[String], path: &dyn Fn(usize) -> String| {
            let place = |(index, id): (usize, &String)| {
                let dangling = || invalid(&path(index), "names no step of this plan.");
                places.get(id.as_str()).copied().ok_or_else(dangling)
            };
            ids.iter().enumerate().map(place).collect::<Result<Vec<_>, _>>()
        };
        for (place, issue) in self.issues.iter().enumerate() {
            resolve(&issue.steps, &|index| format!("issues.{place}.steps.{index}"))?;
        }
        let edges = self.steps.iter().enumerate().map(|(place, step)| {
            resolve(&step.depends_on, &|index| format!("steps.{place}.depends_on.{index}"))
        });
        match closing_edge(&edges.collect::<Result<Vec<_>, _>>()?) {
            Some((place, index)) => Err(invalid(
                &format!("steps.{place}.depends_on.{index}"),
                "closes a cycle: that step depends on this one.",
            )),
            None => Ok(()),
        }
    }
}

fn invalid(path: &str, problem: &str) -> Refusal {
    Refusal::about(Code::InvalidPlan, path, problem)
}

/// Maps each of `ids` to its index, and refuses duplicates. `list` names the list in errors.
fn index_by_id<'a>(
    list: &str,
    ids: impl Iterator<Item = &'a String>,
) -> Result<HashMap<&'a str, usize>, Refusal> {
    let mut places = HashMap::new();
    for (place, id) in ids.enumerate() {
        if let Some(first) = places.insert(id.as_str(), place) {
            let problem = format!("repeats the id of `{list}.{first}`.");
            return Err(invalid(&format!("{list}.{place}.id"), &problem));
        }
    }
    Ok(places)
}

/// An edge that closes a cycle, as a node and an index among its edges.
///
/// The search keeps its own stack, since a chain can be as long as the plan.
fn closing_edge(edges: &[Vec<usize>]) -> Option<(usize, usize)> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        Unseen,
        OnPath,
        Done,
    }
    let mut marks = vec![Mark::Unseen; edges.len()];
    let mut path = Vec::new();
    for start in 0..edges.len() {
        path.extend((marks.get(start) == Some(&Mark::Unseen)).then_some((start, 0)));
        while let Some((node, index)) = path.pop() {
            let next = edges.get(node)?.get(index).copied();
            *marks.get_mut(node)? = if next.is_some() { Mark::OnPath } else { Mark::Done };
            let Some(next) = next else { continue };
            path.push((node, index + 1));
            match marks.get(next)? {
                Mark::OnPath => return Some((node, index)),
                Mark::Unseen => path.push((next, 0)),
                Mark::Done => {}
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::none(vec![], None)]
    #[case::on_itself(vec![vec![0]], Some((0, 0)))]
    #[case::diamond(vec![vec![1, 2], vec![3], vec![3], vec![]], None)]
    #[case::away_from_the_first(vec![vec![], vec![2], vec![0, 1]], Some((2, 1)))]
    fn a_cycle_is_found_at_the_edge_that_closes_it(
        #[case] edges: Vec<Vec<usize>>,
        #[case] found: Option<(usize, usize)>,
    ) {
        assert_eq!(closing_edge(&edges), found);
    }

    #[test]
    fn a_long_chain_needs_no_deep_stack() {
        let ring: Vec<_> = (1..=200_000).map(|next| vec![next % 200_000]).collect();
        assert_eq!(closing_edge(&ring), Some((199_999, 0)));
    }
}
