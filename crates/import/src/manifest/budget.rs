//! A PodDisruptionBudget.

use toml::Value;

use super::object::{Object, amount};
use crate::evidence::{Evidence, Key, Trust};
use crate::tree::Node;

/// Whether the budget selects the workload's pods.
pub(super) fn covers(budget: &Object, workload: &Object) -> bool {
    let Some(selector) = budget.node.get("spec.selector") else { return false };
    let label = |key: &str| workload.node.get("spec.template.metadata.labels")?.child(key)?.text();
    let holds = |rule: &Node| {
        let value = rule.text_at("key").and_then(label);
        let is_listed = value.is_some() && rule.items("values").any(|one| one.text() == value);
        match rule.text_at("operator") {
            Some("In") => is_listed,
            Some("NotIn") => !is_listed,
            Some("Exists") => value.is_some(),
            Some("DoesNotExist") => value.is_none(),
            _ => false,
        }
    };
    let mut labels = selector.get("matchLabels").into_iter().flat_map(Node::pairs);
    budget.shares_namespace(workload)
        && labels.all(|(key, value)| label(key) == value.text())
        && selector.items("matchExpressions").all(holds)
}

pub(super) fn read(budget: &Object, evidence: &mut Evidence) {
    const KEY: Key = Key::Kubernetes("disruption_budget");
    for (field, key) in [("spec.minAvailable", "min_available"), ("spec.maxUnavailable", "max_unavailable")] {
        if let Some((node, limit)) = budget.node.get(field).zip(budget.node.text_at(field).and_then(amount)) {
            let table = Value::Table([(key.to_owned(), limit)].into_iter().collect());
            evidence.set(KEY, table, &budget.origin_of(node), Trust::Deployed);
            budget.take_as(node, KEY);
        }
    }
    budget.enter_fields(evidence);
}
