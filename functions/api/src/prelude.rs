//! What every file of routes uses.

pub use axum::extract::State;
pub use axum::response::{IntoResponse, Response};
pub use http::{HeaderMap, StatusCode};
pub use oa_domain::resource::Patch;
pub use oa_domain::team::Permission;
pub use oa_domain::{Name, Principal, Problem, ProblemCode, Timestamp};
pub use oa_store::{Expect, Named, Resource, Write};
pub use schemars::JsonSchema;
pub use serde::{Deserialize, Serialize};
pub use serde_json::{Value, json};

pub use crate::access::Access::{Member, Needs, Operator, Public};
pub use crate::access::{Caller, PathTeam};
pub use crate::body::Raw;
pub use crate::error::{ApiError, Result};
pub use crate::etag::{ETag, IfMatch, Made, Tagged};
pub use crate::extract::{Json, Path, Query};
pub use crate::idempotency::IdempotencyKey;
pub use crate::paging::{List, Paging};
pub use crate::reply::{Accepted, Created, NoContent};
pub use crate::resource::same_name;
pub use crate::route::Route;
pub use crate::{Api, Host};
