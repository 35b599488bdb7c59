//! Mistakes in a script, whatever the site.

mod unread_gpu;

pub use unread_gpu::unread_gpu_request;
