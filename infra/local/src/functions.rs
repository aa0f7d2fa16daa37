//! Every function, built from parts that a simulation can replace.

use std::sync::Arc;

use oa_api::{Api, SuppliedProvider};
use oa_drain::Drain;
use oa_embedded::{Consumer, LocalInvoker};
use oa_housekeeping::Housekeeping;
use oa_mcp::Servers;
use oa_ports::{Function, Handler, Ports, QueueName};
use oa_provider::{Providers, Transport};
use oa_runs::Runs;
use oa_store::Store;
use oa_trigger::{Collector, Triggers};
use oa_worker::{Reach, Worker};
use secrecy::SecretString;

pub struct Parts {
    pub store: Store,
    pub ports: Ports,
    pub operator_token: SecretString,
    pub models: Arc<dyn Transport>,
    pub tools: Arc<dyn Servers>,
    /// For APIs and authorization servers, which may be local.
    pub nearby: oa_net::Client,
    pub public_url: url::Url,
    /// For every other URL, none of which may be local unless the operator allows it.
    pub net: oa_net::Client,
    pub supplied: Vec<SuppliedProvider>,
}

/// All but the sandbox and the workspace, which have no ports and are reached only through the invoker.
pub struct Functions {
    pub api: Api,
    pub worker: Arc<Worker>,
    pub providers: Arc<Providers>,
    pub triggers: Arc<Triggers>,
    pub housekeeping: Arc<Housekeeping>,
    pub drain: Drain,
    pub runs: Runs,
}

impl Functions {
    pub fn assemble(
        Parts { store, ports, operator_token, models, tools, nearby, public_url, net, supplied }: Parts,
    ) -> Self {
        let reach = Reach {
            servers: Arc::clone(&tools),
            nearby: nearby.clone(),
            net: net.clone(),
            public_url: public_url.clone(),
        };
        Self {
            worker: Arc::new(Worker::new(store.clone(), ports.clone(), reach)),
            providers: Arc::new(Providers::new(store.clone(), ports.clone(), models)),
            triggers: Arc::new(Triggers::new(store.clone(), ports.clone(), net.clone())),
            housekeeping: Arc::new(Housekeeping::new(store.clone(), ports.clone())),
            drain: Drain::new(store.clone(), ports.clone()),
            runs: Runs::new(store.clone(), ports.clone()),
            api: Api::new(oa_api::Config {
                store,
                ports,
                operator: Arc::new(operator_token),
                tools,
                net,
                nearby,
                public_url,
                tool_functions: oa_api::ToolFunctions::default(),
                front: oa_api::Front::Direct,
                supplied,
            }),
        }
    }

    pub fn with_traces(self, collector: Option<Collector>) -> Self {
        Self { triggers: Arc::new(Arc::unwrap_or_clone(self.triggers).with_traces(collector)), ..self }
    }

    /// Has `invoker` send direct calls to the provider function.
    pub fn answer_calls(&self, invoker: &LocalInvoker) {
        let providers = Arc::clone(&self.providers);
        invoker.serve(Function::Provider, move |payload| {
            let providers = Arc::clone(&providers);
            async move { providers.answer(payload).await }
        });
    }

    pub fn consumer(&self, queue: QueueName) -> Consumer {
        let handler: Arc<dyn Handler> = match queue {
            QueueName::Steps | QueueName::Calls => self.worker.clone(),
            QueueName::Models => self.providers.clone(),
            QueueName::Notices => self.triggers.clone(),
        };
        Consumer { handler, dead_letters: self.housekeeping.clone() }
    }
}
