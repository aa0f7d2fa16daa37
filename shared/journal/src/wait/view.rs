//! A wait as callers see it.

use oa_domain::wait as wire;

use super::{Resolution, Subject, Wait};

impl Wait {
    pub fn view(&self) -> wire::Wait {
        let mut view = wire::Wait {
            id: self.id,
            kind: self.subject.kind(),
            run: self.id.run,
            root_run: self.root,
            agent: self.agent.clone(),
            status: self.status(),
            expires_at: self.expires_at,
            tool: None,
            arguments: None,
            question: None,
            choices: None,
            schema: None,
            url: None,
            server: None,
            approved_arguments: None,
            answer: None,
            reason: None,
            decided_by: self.end.as_ref().and_then(|end| end.by.clone()),
        };
        match self.subject.clone() {
            Subject::Approval { tool, arguments } | Subject::ClientTool { tool, arguments } => {
                view.tool = Some(tool);
                view.arguments = Some(arguments);
            }
            Subject::Question(question) => {
                view.question = Some(question.text);
                view.choices = Some(question.choices).filter(|choices| !choices.is_empty());
                view.schema = question.schema;
            }
            Subject::SignIn { server, url } => {
                view.server = Some(server.name);
                view.url = Some(url);
            }
            Subject::Sleep | Subject::Task | Subject::Budget => {}
        }
        match self.resolution() {
            Some(Resolution::Approved { arguments, reason }) => {
                view.approved_arguments = arguments.clone();
                view.reason = reason.clone();
            }
            Some(Resolution::Denied { reason }) => view.reason = reason.clone(),
            Some(Resolution::Answered(answer)) => view.answer = Some(answer.clone()),
            _ => {}
        }
        view
    }

    /// As it was when it started, whatever has happened to it since.
    pub(crate) fn view_when_started(&self) -> wire::Wait {
        Self { end: None, ..self.clone() }.view()
    }
}
