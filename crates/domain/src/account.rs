//! The people who submit runs.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use utoipa::ToSchema;

use crate::{Run, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct User {
    /// In lower case. It never changes, and never passes to anyone else.
    pub name: String,
    pub role: UserRole,
    pub disabled: bool,
    /// Whether they sign in with GitHub.
    pub github: bool,
    pub created: Timestamp,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum UserRole {
    Admin,
    Submitter,
}

impl User {
    pub fn is_admin(&self) -> bool {
        self.role == UserRole::Admin
    }

    /// Whether they may see and manage a run, as its submitter or as an admin.
    pub fn owns(&self, run: &Run) -> bool {
        self.is_admin() || run.spec.submitter.as_ref() == Some(&self.name)
    }
}
