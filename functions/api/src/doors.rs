//! Front doors: other people's protocols, as views of ordinary runs.
//!
//! A door reads its request into a [`entry::Turn`], which starts a run or goes on with one, and writes the
//! [`reply::Piece`]s of that run's reply in its own words. Who may do and see what is decided elsewhere.

mod ag_ui;
mod conversation;
mod door;
mod entry;
mod fields;
mod openai;
mod reply;
mod resume;
mod text;

use oa_domain::limits::MIB;

pub use self::openai::errors_in_their_shape;
use crate::prelude::*;

/// Files come inside the request, in base64.
const BODY_BYTES: usize = 16 * MIB;

pub fn routes() -> Vec<Route> {
    let (runner, at) =
        (Needs(Permission::RunWrite), |path: &str| format!("/teams/{{team}}/openai/v1/{path}"));
    let routes = [
        Route::get(&at("models"), Member, openai::models::list),
        Route::get(&at("models/{name}"), Member, openai::models::get),
        Route::post(&at("chat/completions"), runner, openai::chat::complete).limit(BODY_BYTES),
        Route::post(&at("responses"), runner, openai::responses::create).limit(BODY_BYTES),
        Route::post(&at("responses/compact"), runner, openai::responses::compact),
        Route::get(&at("responses/{id}"), Member, openai::responses::get),
        Route::post(&at("responses/{id}/cancel"), runner, openai::responses::cancel),
        Route::post("/teams/{team}/agents/{name}/ag-ui", runner, ag_ui::run).limit(BODY_BYTES),
    ];
    routes.map(Route::front_door).into()
}
