//! Kubernetes objects, from manifests or as `kubectl get -o yaml` or `-o json` lists them.

mod container;
mod object;
mod scaler;
mod workload;

use self::object::Object;
pub(crate) use self::object::{Manifests, is_object};
pub(crate) use self::workload::Application;
use crate::Error;
use crate::config::document::Document;

pub(crate) fn applications(manifests: &Manifests, profile: Option<&str>) -> Result<Vec<Application>, Error> {
    let mut applications: Vec<(&Object, Application)> = Vec::new();
    for object in manifests.workloads() {
        let new = workload::read(object, manifests, profile)?;
        // A second workload of the same name is a patch, as Kustomize has them.
        match applications.iter_mut().find(|(other, _)| other.name == object.name && other.shares_namespace(object)) {
            Some((_, old)) => old.merge(new),
            None => applications.push((object, new)),
        }
    }
    // KEDA makes an HPA of its own, which says less than the ScaledObject does.
    let mut scaled: Vec<&Object> = Vec::new();
    for scaler in manifests.of_kind("ScaledObject").chain(manifests.of_kind("HorizontalPodAutoscaler")) {
        let target = scaler.target.as_str();
        if scaled.iter().any(|other| other.target == target && other.shares_namespace(scaler)) {
            continue;
        }
        scaled.push(scaler);
        let evidence = scaler::read(scaler);
        let index =
            applications.iter().position(|(object, _)| object.name == target && object.shares_namespace(scaler));
        let (_, application) = match index {
            Some(index) => &mut applications[index],
            None => applications.push_mut((scaler, Application::new(scaler::target(scaler)))),
        };
        application.merge(Application::new(evidence));
    }
    Ok(applications.into_iter().map(|(_, application)| application).collect())
}

/// With no workload to say how ConfigMaps are used, each is read both as variables and as files.
pub(crate) fn loose_documents(manifests: &Manifests) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    for map in manifests.of_kind("ConfigMap").filter(|_| manifests.workloads().next().is_none()) {
        documents.push(Document { name: map.name.clone(), verbatim: false, entries: container::variables(map, "") });
        documents.extend(container::files(map)?);
    }
    documents.retain(|document| !document.entries.is_empty());
    Ok(documents)
}
