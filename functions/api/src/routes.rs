//! The route table.

use crate::route::Route;

mod about;
mod agents;
mod audit;
mod console;
mod decide;
mod deliveries;
mod events;
mod files;
mod graph;
mod mcp;
mod members;
mod memories;
mod models;
mod notifications;
mod oauth;
mod plugins;
mod providers;
mod requests;
mod reruns;
mod runs;
pub mod servers;
mod settings;
mod skills;
mod teams;
mod threads;
mod trials;
mod triggers;
mod usage;
mod users;
mod waits;

/// A run's events, and the front doors.
pub fn streaming() -> Vec<Route> {
    events::routes().into_iter().chain(crate::doors::routes()).collect()
}

pub fn all() -> Vec<Route> {
    let mut routes = about::routes();
    routes.extend(teams::routes());
    routes.extend(members::routes());
    routes.extend(settings::routes());
    routes.extend(agents::routes());
    routes.extend(servers::routes());
    routes.extend(files::routes());
    routes.extend(skills::routes());
    routes.extend(plugins::routes());
    routes.extend(providers::routes());
    routes.extend(models::routes());
    routes.extend(decide::routes());
    routes.extend(graph::routes());
    routes.extend(runs::routes());
    routes.extend(reruns::routes());
    routes.extend(requests::routes());
    routes.extend(trials::routes());
    routes.extend(waits::routes());
    routes.extend(threads::routes());
    routes.extend(streaming());
    routes.extend(users::routes());
    routes.extend(memories::routes());
    routes.extend(audit::routes());
    routes.extend(oauth::routes());

    routes.extend(mcp::routes());
    routes.extend(usage::routes());
    routes.extend(console::routes());
    routes.extend(triggers::routes());
    routes.extend(deliveries::routes());
    routes.extend(notifications::routes());
    routes
}
