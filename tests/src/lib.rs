//! The harness: starts real servers, notes what they hold, and drives the `rowback` program.

mod answer;
mod archive;
mod binlog;
mod follower;
mod history;
mod http;
mod install;
mod places;
mod process;
mod proxy;
mod recording;
mod script;
mod served;
mod server;
mod session;
mod stores;
mod terminal;
pub mod tpch;

pub use answer::{Answer, Rows};
pub use archive::Archive;
pub use binlog::Binlog;
pub use follower::{Follower, eventually};
pub use history::{History, Moment};
pub use http::http_get;
pub use install::{Flavor, Install, Tool};
pub use places::{corpus, dev_dir, leave_out, program, python, repository, use_program};
pub use process::{Background, Outcome, Run};
pub use proxy::Proxy;
pub use recording::{Base, Recording};
pub use script::Script;
pub use served::Served;
pub use server::{Position, Server, Settings};
pub use session::Session;
pub use stores::{Azurite, Bucket, GoogleStandIn, Minio};
pub use terminal::Terminal;
