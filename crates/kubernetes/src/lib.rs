//! When Kubernetes and KEDA start and stop consumer processes.
