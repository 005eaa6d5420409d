mod autoscaling;
mod cluster;
mod limits;
mod nodes;
mod restarts;
mod rollouts;
