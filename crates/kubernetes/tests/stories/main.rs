mod autoscaling;
mod cluster;
mod limits;
mod restarts;
mod rollouts;
