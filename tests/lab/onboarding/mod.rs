//! From nothing to an enforced policy: `init`, `check --live` and `export job-submit`.

mod agreement;
mod controllers;
mod job_submit;
mod live_check;
mod lua_versions;
mod new_site;
mod odd_clusters;
mod silent_clusters;
