//! From nothing to an enforced policy: `init`, `check --live` and `export job-submit`.

mod agreement;
mod controllers;
mod job_submit;
mod live_check;
mod new_site;
mod newer_controllers;
mod odd_clusters;
mod silent_clusters;
