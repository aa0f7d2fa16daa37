// Generated from /openapi.json by `tests/console/run --write-types`. Do not edit.

export type paths = Record<string, never>;
export type webhooks = Record<string, never>;
export interface components {
  schemas: {
    Agent: {
      name: string;
      description: string;
      instructions: string;
      model: components["schemas"]["ModelChoice"];
      pattern: components["schemas"]["Pattern"];
      max_steps: number;
      token_budget: number;
      tree_token_budget?: number | null;
      max_cost_usd?: number | null;
      retry_seconds: number;
      output_schema?: unknown;
      parser: boolean;
      parser_model?: components["schemas"]["ModelChoice"] | null;
      steer_continuations: number;
      delegation: components["schemas"]["Delegation"];
      delegates: string[];
      web: boolean;
      decide: boolean;
      ask_user: boolean;
      sleep: boolean;
      client_tools: boolean;
      workspace: boolean;
      speak: boolean;
      ask: components["schemas"]["Ask"][];
      wait_seconds: number;
      mcp_servers: components["schemas"]["ServerGrant"][];
      apis: components["schemas"]["ApiGrant"][];
      memory: components["schemas"]["Memory"];
      skills: string[];
      tool_selection: components["schemas"]["ToolSelection"];
      version: number;
      changed_by: string;
      created_at: string;
      updated_at: string;
      warnings?: string[] | null;
    };
    AgentList: {
      items: components["schemas"]["Agent"][];
      next_cursor: string | null;
    };
    AgentRequest: {
      name: string;
      description?: string;
      instructions?: string;
      model: components["schemas"]["ModelChoice"];
      pattern?: components["schemas"]["Pattern"];
      max_steps?: number;
      token_budget?: number;
      tree_token_budget?: number | null;
      max_cost_usd?: number | null;
      retry_seconds?: number;
      output_schema?: unknown;
      parser?: boolean;
      parser_model?: components["schemas"]["ModelChoice"] | null;
      steer_continuations?: number;
      delegation?: components["schemas"]["Delegation"];
      delegates?: string[];
      web?: boolean;
      decide?: boolean;
      ask_user?: boolean;
      sleep?: boolean;
      client_tools?: boolean;
      workspace?: boolean;
      speak?: boolean;
      ask?: components["schemas"]["Ask"][];
      wait_seconds?: number;
      mcp_servers?: components["schemas"]["ServerGrant"][];
      apis?: components["schemas"]["ApiGrant"][];
      memory?: components["schemas"]["Memory"];
      skills?: string[];
      tool_selection?: components["schemas"]["ToolSelection"];
    };
    Alert: {
      kind: components["schemas"]["FailureKind"];
      message: string;
      since: string;
    };
    Answer:
      | components["schemas"]["AnswerNoul"]
      | components["schemas"]["AnswerChoose"]
      | components["schemas"]["AnswerScore"];
    AnswerChoose: {
      type: "choose";
      choice: string;
      probabilities: {
        [key: string]: number;
      };
    };
    AnswerNoul: {
      type: "noul";
      probability: number;
    };
    AnswerScore: {
      type: "score";
      score: number;
      probabilities: number[];
    };
    Api: {
      name: string;
      secrets_set: string[];
      plain: {
        [key: string]: string;
      };
      auth: components["schemas"]["AuthKind"];
      user_header: string | null;
      client_id: string | null;
      scopes: string[];
      issuer: string | null;
      authorization_url: string | null;
      token_url: string | null;
      client_metadata_url: string | null;
      tool_count: number;
      discovered_at: string;
      created_at: string;
      updated_at: string;
      affected_agents?: string[];
      warnings?: string[];
      openapi: components["schemas"]["ApiDocument"] | null;
      base_url: string | null;
      url: string | null;
      description: string;
      lambda: string | null;
      tools: components["schemas"]["DeclaredTool"][];
    };
    ApiDocument:
      | string
      | {
          sha256: string;
        };
    ApiGrant: {
      name: string;
      allow: string[];
      ask?: components["schemas"]["Ask"][];
    };
    ApiList: {
      items: components["schemas"]["Api"][];
      next_cursor: string | null;
    };
    ApiRequest: {
      name: string;
      openapi?: unknown;
      base_url?: string | null;
      token?: string | null;
      headers?: {
        [key: string]: string | null;
      } | null;
      plain?: {
        [key: string]: string;
      };
      lambda?: string | null;
      tools?: components["schemas"]["DeclaredTool"][];
      auth?: components["schemas"]["AuthKind"];
      user_header?: string | null;
      client_id?: string | null;
      client_secret?: string | null;
      scopes?: string[];
      issuer?: string | null;
      authorization_url?: string | null;
      token_url?: string | null;
      client_metadata_url?: string | null;
    };
    Approval: {
      id: string;
      run: string;
      root_run: string;
      agent: string;
      tool: string;
      arguments: unknown;
      approved_arguments: unknown;
      status: components["schemas"]["WaitStatus"];
      expires_at: string;
      decided_by: string | null;
      reason: string | null;
    };
    ApprovalList: {
      items: components["schemas"]["Approval"][];
      next_cursor: string | null;
    };
    ApprovalRequest: {
      approve: boolean;
      reason?: string | null;
      arguments?: {
        [key: string]: unknown;
      };
      credentials?: {
        [key: string]: string;
      };
    };
    Ask: string | components["schemas"]["AskWhen"];
    AskWhen: {
      tool: string;
      when?: {
        [key: string]: components["schemas"]["Condition"];
      };
    };
    Attachment: {
      sha256: string;
      name?: string | null;
      content_type?: string | null;
    };
    AuditAction: "create" | "update" | "delete" | "erase";
    AuditEntry: {
      at: string;
      by: string;
      action: components["schemas"]["AuditAction"];
      kind: components["schemas"]["AuditKind"];
      name: string;
      changed: string[];
    };
    AuditEntryList: {
      items: components["schemas"]["AuditEntry"][];
      next_cursor: string | null;
    };
    AuditKind:
      | "plugin"
      | "provider"
      | "settings"
      | "mcp_server"
      | "api"
      | "skill"
      | "agent"
      | "trigger"
      | "notification"
      | "member"
      | "run"
      | "thread"
      | "user";
    AuthKind: "token" | "caller" | "oauth" | "oauth_user" | "client_credentials";
    Beginning: {
      history: components["schemas"]["EarlierMessage"][];
      attachments: components["schemas"]["Attachment"][];
      tools: components["schemas"]["ClientTool"][];
      system_messages: string[];
      options: components["schemas"]["RunOptions"];
    };
    CallIds: "unchanged" | "portable" | "nine";
    CallPurpose: "step" | "parser" | "summary";
    CaseRequest: {
      agent: string;
      input: string;
      history?: components["schemas"]["EarlierMessage"][];
      attachments?: components["schemas"]["Attachment"][];
      user?: string | null;
      client_tools?: components["schemas"]["ClientTool"][];
      options?: components["schemas"]["RunOptions"];
      results?: components["schemas"]["GivenResult"][];
      on_miss?: components["schemas"]["OnMiss"];
      max_cost_usd?: number | null;
    };
    Choice: {
      key: string;
      description?: string | null;
    };
    ClientTool: {
      name: string;
      description?: string;
      parameters?: unknown;
    };
    Comparison: {
      verdict: components["schemas"]["Verdict"];
      difference: components["schemas"]["Difference"] | null;
      original: components["schemas"]["Side"];
      trial: components["schemas"]["Side"];
    };
    Condition:
      | {
          gt: number;
        }
      | {
          gte: number;
        }
      | {
          lt: number;
        }
      | {
          lte: number;
        }
      | {
          not: unknown[];
        }
      | unknown[];
    DecideRequest: {
      state: unknown;
      questions: components["schemas"]["Question"][];
    };
    Decision: {
      answers: components["schemas"]["Answer"][];
      usage: components["schemas"]["Usage"];
    };
    DeclaredTool: {
      name: string;
      description?: string;
      parameters?: unknown;
      repeatable?: boolean;
    };
    Delegation: "none" | "team" | "listed";
    Delivery: {
      id: string;
      at: string;
      source: components["schemas"]["DeliverySource"];
      outcome: components["schemas"]["DeliveryOutcome"];
      run: string | null;
      detail: string | null;
    };
    DeliveryList: {
      items: components["schemas"]["Delivery"][];
      next_cursor: string | null;
    };
    DeliveryOutcome: "started" | "filtered" | "skipped" | "refused";
    DeliverySource: "cron" | "webhook" | "manual" | "event";
    Delta: {
      request: number;
      offset: number;
      text: string;
    };
    Dialect: {
      family?: string | null;
      max_tokens?: number | null;
      thinking_off?: components["schemas"]["ThinkingOff"] | null;
      call_ids?: components["schemas"]["CallIds"] | null;
      image_side?: number | null;
      features?: {
        [key: string]: boolean;
      };
    };
    Difference: {
      run: string;
      agent: string;
      step: number;
      how: components["schemas"]["How"];
      original: string;
      trial: string;
    };
    EarlierCall: {
      tool: string;
      arguments: {
        [key: string]: unknown;
      };
      result: string;
    };
    EarlierMessage: {
      role: components["schemas"]["Speaker"];
      text?: string;
      calls?: components["schemas"]["EarlierCall"][];
    };
    Edge: {
      from: string;
      to: string;
      kind: components["schemas"]["EdgeKind"];
    };
    EdgeKind: "grant" | "delegation" | "use" | "provides";
    Egress:
      | string
      | {
          setting: string;
        };
    EndUsers: {
      issuer?: string | null;
      audience?: string | null;
      agents?: string[] | null;
      origins?: string[] | null;
      return_url?: string | null;
      runs_per_hour?: number | null;
    };
    ErrorCode:
      | "max_steps"
      | "token_budget"
      | "tree_token_budget"
      | "max_cost"
      | "output_schema"
      | "max_tokens"
      | "empty_reply"
      | "malformed_call"
      | "content_filter"
      | "context_overflow"
      | "tool_unavailable"
      | "key_rejected"
      | "no_credit"
      | "rate_limited"
      | "unavailable"
      | "request_rejected"
      | "dead_letter"
      | "diverged";
    Event:
      | components["schemas"]["EventStarted"]
      | components["schemas"]["EventModelReply"]
      | components["schemas"]["EventToolCall"]
      | components["schemas"]["EventToolResult"]
      | components["schemas"]["EventWarning"]
      | components["schemas"]["EventDelegated"]
      | components["schemas"]["EventMessage"]
      | components["schemas"]["EventApprovalRequested"]
      | components["schemas"]["EventApprovalDecided"]
      | components["schemas"]["EventWaitStarted"]
      | components["schemas"]["EventWaitEnded"]
      | components["schemas"]["EventRetrying"]
      | components["schemas"]["EventCompacted"]
      | components["schemas"]["EventFinished"];
    EventApprovalDecided: {
      type: "approval_decided";
      approval: components["schemas"]["Approval"];
      seq: number;
      at: string;
    };
    EventApprovalRequested: {
      type: "approval_requested";
      approval: components["schemas"]["Approval"];
      seq: number;
      at: string;
    };
    EventCompacted: {
      type: "compacted";
      messages: number;
      seq: number;
      at: string;
    };
    EventDelegated: {
      type: "delegated";
      call: string;
      agent: string;
      run: string;
      seq: number;
      at: string;
    };
    EventFinished: {
      type: "finished";
      status: components["schemas"]["Status"];
      output: string | null;
      error: components["schemas"]["RunError"] | null;
      steps: number;
      usage: components["schemas"]["Usage"];
      seq: number;
      at: string;
    };
    EventList: {
      items: components["schemas"]["Event"][];
      next_cursor: string | null;
      deltas: components["schemas"]["Delta"][];
      finished: boolean;
    };
    EventMessage: {
      type: "message";
      text: string;
      by: string;
      seq: number;
      at: string;
    };
    EventModelReply: {
      type: "model_reply";
      step: number;
      purpose: components["schemas"]["CallPurpose"];
      text: string;
      thinking?: string | null;
      stop_reason: components["schemas"]["Stop"];
      usage: components["schemas"]["Usage"];
      seq: number;
      at: string;
    };
    EventRetrying: {
      type: "retrying";
      attempt: number;
      code: components["schemas"]["ErrorCode"];
      message: string;
      retry_at: string;
      seq: number;
      at: string;
    };
    EventStarted: {
      type: "started";
      agent: string;
      agent_version: number;
      model: string;
      seq: number;
      at: string;
    };
    EventToolCall: {
      type: "tool_call";
      call: string;
      tool: string;
      arguments: unknown;
      seq: number;
      at: string;
    };
    EventToolResult: {
      type: "tool_result";
      call: string;
      tool: string;
      output: string;
      is_error: boolean;
      usage?: components["schemas"]["Usage"] | null;
      seq: number;
      at: string;
    };
    EventWaitEnded: {
      type: "wait_ended";
      wait: components["schemas"]["Wait"];
      seq: number;
      at: string;
    };
    EventWaitStarted: {
      type: "wait_started";
      wait: components["schemas"]["Wait"];
      seq: number;
      at: string;
    };
    EventWarning: {
      type: "warning";
      text: string;
      seq: number;
      at: string;
    };
    FailureKind: "keyRejected" | "noCredit" | "rateLimited" | "unavailable" | "requestRejected";
    FireRequest: {
      event?: unknown;
      headers?: {
        [key: string]: string;
      };
    };
    ForkRequest: {
      step: number;
      agent_version?: number | null;
      definition?: components["schemas"]["AgentRequest"] | null;
      overlay?: string | null;
      message?: string | null;
      on_miss?: components["schemas"]["OnMiss"];
      max_cost_usd?: number | null;
    };
    GivenResult: {
      tool: string;
      arguments?: {
        [key: string]: unknown;
      };
      result: unknown;
      is_error?: boolean;
    };
    Graph: {
      nodes: components["schemas"]["Node"][];
      edges: components["schemas"]["Edge"][];
      truncated: boolean;
      undrained: number;
      unembedded: number;
    };
    Health: {
      status: string;
      version: string;
    };
    Hit: {
      kind: components["schemas"]["HitKind"];
      name: string;
      description: string;
      score: number;
      why: string;
      server?: string | null;
      tool?: string | null;
    };
    HitKind: "agent" | "tool" | "skill";
    HitList: {
      items: components["schemas"]["Hit"][];
      warning: string | null;
      next_cursor: string | null;
    };
    Host: "local" | "aws";
    How: "calls" | "status" | "output_json" | "files" | "text";
    LateResult: {
      call: string;
      tool: string;
      output: string;
      is_error: boolean;
      at: string;
    };
    Limits: {
      max_live_runs: number | null;
      monthly_budget_usd: number | null;
    };
    LoginCode: {
      code: string;
    };
    LoginLink: {
      url: string;
      expires_at: string;
    };
    LoginRequest: {
      return_url?: string | null;
    };
    Loop: {
      name: components["schemas"]["Pattern"];
      description: string;
    };
    LoopList: {
      items: components["schemas"]["Loop"][];
      next_cursor: string | null;
    };
    Manifest: {
      kind_id: string;
      display_name: string;
      media: components["schemas"]["MediaKind"][];
      model_types: components["schemas"]["ModelType"][];
      egress: components["schemas"]["Egress"][];
      settings: components["schemas"]["Setting"][];
    };
    McpMessage: {
      [key: string]: unknown;
    };
    McpServer: {
      name: string;
      secrets_set: string[];
      plain: {
        [key: string]: string;
      };
      auth: components["schemas"]["AuthKind"];
      user_header: string | null;
      client_id: string | null;
      scopes: string[];
      issuer: string | null;
      authorization_url: string | null;
      token_url: string | null;
      client_metadata_url: string | null;
      tool_count: number;
      discovered_at: string;
      created_at: string;
      updated_at: string;
      affected_agents?: string[];
      warnings?: string[];
      url: string | null;
      command: string[] | null;
      shared: boolean;
      protocol: string;
      instructions: string;
    };
    McpServerList: {
      items: components["schemas"]["McpServer"][];
      next_cursor: string | null;
    };
    McpServerRequest: {
      name: string;
      url?: string | null;
      token?: string | null;
      headers?: {
        [key: string]: string | null;
      } | null;
      command?: string[] | null;
      env?: {
        [key: string]: string | null;
      } | null;
      plain?: {
        [key: string]: string;
      };
      shared?: boolean;
      auth?: components["schemas"]["AuthKind"];
      user_header?: string | null;
      client_id?: string | null;
      client_secret?: string | null;
      scopes?: string[];
      issuer?: string | null;
      authorization_url?: string | null;
      token_url?: string | null;
      client_metadata_url?: string | null;
    };
    MediaKind: "image" | "audio" | "pdf";
    Member: {
      name: string;
      role: components["schemas"]["Role"];
      token?: string | null;
      created_at: string;
      updated_at: string;
    };
    MemberList: {
      items: components["schemas"]["Member"][];
      next_cursor: string | null;
    };
    MemberRequest: {
      name: string;
      role: components["schemas"]["Role"];
    };
    Memory: "none" | "user" | "agent";
    MessageRequest: {
      text: string;
      credentials?: {
        [key: string]: string;
      };
    };
    Model: {
      id: string;
      type?: components["schemas"]["ModelType"];
      prices?: components["schemas"]["Prices"] | null;
      media?: components["schemas"]["MediaKind"][] | null;
      context_window?: number | null;
      dialect?: components["schemas"]["Dialect"] | null;
      readonly price_source?: components["schemas"]["PriceSource"] | null;
      readonly defaults?: components["schemas"]["ModelDefaults"] | null;
    };
    ModelChoice: string | components["schemas"]["ModelOptions"];
    ModelDefaults: {
      prices?: components["schemas"]["Prices"] | null;
      context_window?: number | null;
    };
    ModelList: {
      items: components["schemas"]["Model"][];
      next_cursor: string | null;
    };
    ModelOptions: {
      name: string;
      max_tokens?: number | null;
      temperature?: number | null;
      top_p?: number | null;
      stop?: string[] | null;
      thinking?: components["schemas"]["ThinkingLevel"] | null;
    };
    ModelRequest: {
      number: number;
      of: number;
      step: number;
      purpose: components["schemas"]["CallPurpose"];
      model: string;
      options: unknown;
      system: string;
      tools: unknown[];
      messages: components["schemas"]["RequestMessage"][];
      output_schema: unknown;
      missing_turns: number;
    };
    ModelType: "chat" | "decision" | "embedding" | "transcription" | "speech";
    Node: {
      id: string;
      kind: components["schemas"]["NodeKind"];
      name: string;
      description: string;
      handled: number;
      delegates_to_team?: boolean;
    };
    NodeKind: "agent" | "server" | "skill" | "tool";
    Note: {
      id: string;
      text: string;
      user: string | null;
      agent: string | null;
      run: string | null;
      at: string;
    };
    NoteList: {
      items: components["schemas"]["Note"][];
      next_cursor: string | null;
      warning?: string | null;
    };
    NoteRequest: {
      user?: string | null;
      agent?: string | null;
      text: string;
      replaces?: string | null;
    };
    Notification: {
      name: string;
      url: string;
      events: components["schemas"]["NotificationEvent"][];
      secrets_set: string[];
      last_attempt: components["schemas"]["NotificationAttempt"] | null;
      created_at: string;
      updated_at: string;
    };
    NotificationAttempt: {
      at: string;
      delivered: boolean;
      detail: string;
    };
    NotificationEvent:
      | "oa.run.finished"
      | "oa.approval.requested"
      | "oa.provider.alert"
      | "oa.wait.started"
      | "oa.budget.reached";
    NotificationList: {
      items: components["schemas"]["Notification"][];
      next_cursor: string | null;
    };
    NotificationRequest: {
      name: string;
      url: string;
      secret?: string | null;
      events?: components["schemas"]["NotificationEvent"][] | null;
    };
    OnBusy: "reject" | "queue" | "interrupt";
    OnMiss: "stop" | "error";
    Overlap: "skip" | "allow";
    Overlay: {
      id: string;
    };
    OverlayRequest: {
      agents?: components["schemas"]["AgentRequest"][];
      skills?: components["schemas"]["SkillRequest"][];
    };
    Pattern: "react" | "plan" | "rewoo" | "reflection" | "code";
    Plugin: {
      kind_id: string;
      display_name: string;
      version: number;
      manifest: components["schemas"]["Manifest"];
      source_sha256: string;
      source?: string | null;
      warnings?: string[] | null;
      created_at: string;
      updated_at: string;
    };
    PluginList: {
      items: components["schemas"]["Plugin"][];
      next_cursor: string | null;
    };
    PluginRequest: {
      source: string;
    };
    PriceSource: "team" | "operator" | "default";
    Prices: {
      input?: number | null;
      output?: number | null;
      cache_read?: number | null;
      cache_write?: number | null;
      minute?: number | null;
      characters?: number | null;
    };
    Problem: {
      title: string;
      status: number;
      code: components["schemas"]["ProblemCode"];
      detail: string;
    };
    ProblemCode:
      | "malformed"
      | "unauthenticated"
      | "forbidden"
      | "not_found"
      | "method_not_allowed"
      | "request_timeout"
      | "already_exists"
      | "conflict"
      | "in_use"
      | "thread_busy"
      | "run_finished"
      | "already_decided"
      | "erased"
      | "version_mismatch"
      | "too_large"
      | "invalid"
      | "max_live_runs"
      | "monthly_budget"
      | "queue_full"
      | "rate_limited"
      | "internal"
      | "unavailable"
      | "upstream";
    Provider: {
      name: string;
      kind: string;
      settings: {
        [key: string]: unknown;
      };
      secrets_set: string[];
      timeouts: components["schemas"]["Timeouts"];
      models: components["schemas"]["Model"][];
      supplied: boolean;
      alert: components["schemas"]["Alert"] | null;
      created_at: string;
      updated_at: string;
    };
    ProviderAlert: {
      provider: string;
      kind: components["schemas"]["FailureKind"];
      message: string;
      since: string;
    };
    ProviderAlertList: {
      items: components["schemas"]["ProviderAlert"][];
      next_cursor: string | null;
    };
    ProviderKind: {
      kind_id: string;
      display_name: string;
      media: components["schemas"]["MediaKind"][];
      model_types: components["schemas"]["ModelType"][];
      egress: components["schemas"]["Egress"][];
      settings: components["schemas"]["Setting"][];
      label: string;
      plugin: boolean;
    };
    ProviderKindList: {
      items: components["schemas"]["ProviderKind"][];
      next_cursor: string | null;
    };
    ProviderList: {
      items: components["schemas"]["Provider"][];
      next_cursor: string | null;
    };
    ProviderRequest: {
      name: string;
      kind: string;
      settings?: {
        [key: string]: unknown;
      };
      timeouts?: components["schemas"]["Timeouts"];
    };
    Question:
      | components["schemas"]["QuestionNoul"]
      | components["schemas"]["QuestionChoose"]
      | components["schemas"]["QuestionScore"];
    QuestionChoose: {
      type: "choose";
      instructions: string;
      options: components["schemas"]["Choice"][];
    };
    QuestionNoul: {
      type: "noul";
      instructions: string;
      trueMeans?: string | null;
      falseMeans?: string | null;
    };
    QuestionScore: {
      type: "score";
      instructions: string;
      levels: string[];
    };
    RebuildRequest: {
      embed_again?: boolean;
    };
    RequestFormat: "oa" | "vendor";
    RequestMessage: {
      role: string;
      text: string;
      thinking?: string | null;
      tool_calls?: unknown[];
      call_id?: string | null;
      tool?: string | null;
      is_error?: boolean;
      media?: unknown[];
    };
    RetryRequest: {
      credentials?: {
        [key: string]: string;
      };
    };
    Role: "viewer" | "runner" | "approver" | "editor" | "admin";
    RollbackRequest: {
      version: number;
    };
    Run: {
      id: string;
      agent: string;
      agent_version: number;
      thread: string | null;
      thread_id: string | null;
      user: string | null;
      metadata: {
        [key: string]: string;
      };
      parent: string | null;
      root: string;
      depth: number;
      status: components["schemas"]["Status"];
      input: string;
      output: string | null;
      output_json: unknown;
      files: components["schemas"]["RunFile"][];
      error: components["schemas"]["RunError"] | null;
      cancelled_by?: string | null;
      steps: number;
      usage: components["schemas"]["Usage"];
      tree_usage: components["schemas"]["Usage"];
      unread_messages: string[];
      pending_waits: components["schemas"]["Wait"][];
      pending_approvals: components["schemas"]["Approval"][];
      trigger: string | null;
      retry_of: string | null;
      retried_by: string | null;
      is_trial?: boolean;
      trial_of?: string | null;
      comparison?: components["schemas"]["Comparison"] | null;
      late_results: components["schemas"]["LateResult"][];
      warnings: string[];
      started_by: string;
      created_at: string;
      started_at: string | null;
      finished_at: string | null;
      abridged?: boolean;
    };
    RunDefinition: {
      name: string;
      description: string;
      instructions: string;
      model: components["schemas"]["ModelChoice"];
      pattern: components["schemas"]["Pattern"];
      max_steps: number;
      token_budget: number;
      tree_token_budget?: number | null;
      max_cost_usd?: number | null;
      retry_seconds: number;
      output_schema?: unknown;
      parser: boolean;
      parser_model?: components["schemas"]["ModelChoice"] | null;
      steer_continuations: number;
      delegation: components["schemas"]["Delegation"];
      delegates: string[];
      web: boolean;
      decide: boolean;
      ask_user: boolean;
      sleep: boolean;
      client_tools: boolean;
      workspace: boolean;
      speak: boolean;
      ask: components["schemas"]["Ask"][];
      wait_seconds: number;
      mcp_servers: components["schemas"]["ServerGrant"][];
      apis: components["schemas"]["ApiGrant"][];
      memory: components["schemas"]["Memory"];
      skills: string[];
      tool_selection: components["schemas"]["ToolSelection"];
      version: number;
    };
    RunError: {
      code: components["schemas"]["ErrorCode"];
      message: string;
    };
    RunFile: {
      path: string;
      size: number;
      content_type: string;
    };
    RunList: {
      items: components["schemas"]["Run"][];
      next_cursor: string | null;
    };
    RunOptions: {
      max_tokens?: number | null;
      temperature?: number | null;
      top_p?: number | null;
      stop?: string[];
      json_object?: boolean;
      json_schema?: unknown;
    };
    RunRequest: {
      agent: string;
      agent_version?: number | null;
      input: string;
      history?: components["schemas"]["EarlierMessage"][];
      thread?: string | null;
      attachments?: components["schemas"]["Attachment"][];
      stream?: boolean;
      on_busy?: components["schemas"]["OnBusy"];
      tools?: components["schemas"]["ClientTool"][];
      user?: string | null;
      metadata?: {
        [key: string]: string;
      };
      credentials?: {
        [key: string]: string;
      };
    };
    SearchKind: "brave" | "tavily" | "searxng";
    SearchRequest: {
      kind: components["schemas"]["SearchKind"];
      url?: string | null;
      api_key?: string | null;
    };
    ServerGrant: {
      name: string;
      allow?: string[];
      ask?: components["schemas"]["Ask"][];
    };
    Setting: {
      key: string;
      title: string;
      type: components["schemas"]["SettingType"];
      options?: string[];
      default?: unknown;
      required: boolean;
    };
    SettingType: "string" | "secret" | "enum" | "number" | "boolean";
    Settings: {
      default_model: string | null;
      decision_model: string | null;
      embedding_model: string | null;
      transcription_model: string | null;
      speech_model: string | null;
      search: components["schemas"]["WebSearch"] | null;
      retention_days: number;
      max_live_runs: number | null;
      monthly_budget_usd: number | null;
      operator_limits: components["schemas"]["Limits"];
      own_limits: components["schemas"]["Limits"];
      bedrock_role: boolean;
      end_users: components["schemas"]["EndUsers"] | null;
      secrets_set: string[];
    };
    SettingsRequest: {
      default_model?: string | null;
      decision_model?: string | null;
      embedding_model?: string | null;
      transcription_model?: string | null;
      speech_model?: string | null;
      search?: components["schemas"]["SearchRequest"] | null;
      retention_days?: number | null;
      max_live_runs?: number | null;
      monthly_budget_usd?: number | null;
      bedrock_role?: boolean | null;
      end_users?: components["schemas"]["EndUsers"] | null;
    };
    Side: {
      status: components["schemas"]["Status"];
      output: string | null;
      steps: number;
      cost_usd: number | null;
    };
    Skill: {
      name: string;
      description: string;
      files: {
        [key: string]: components["schemas"]["SkillFile"];
      };
      created_at: string;
      updated_at: string;
      warnings?: string[];
    };
    SkillFile: {
      sha256: string;
      bytes: number;
    };
    SkillList: {
      items: components["schemas"]["Skill"][];
      next_cursor: string | null;
    };
    SkillRequest: {
      name?: string | null;
      files: {
        [key: string]: string;
      };
    };
    Speaker: "user" | "assistant";
    Spend: {
      day: string;
      agent: string | null;
      model: string;
      usage: components["schemas"]["Usage"];
    };
    Status: "queued" | "running" | "succeeded" | "failed" | "cancelled" | "waiting";
    Stop: "stop" | "tool_calls" | "length" | "content_filter" | "malformed_call";
    Team: {
      name: string;
      created_at: string;
    };
    TeamList: {
      items: components["schemas"]["Team"][];
      next_cursor: string | null;
    };
    TeamRequest: {
      name: string;
    };
    TestFailure: {
      kind: components["schemas"]["FailureKind"];
      message: string;
    };
    TestRequest: {
      model?: string | null;
    };
    TestResult: {
      ok: boolean;
      model: string;
      usage: components["schemas"]["Usage"] | null;
      error: components["schemas"]["TestFailure"] | null;
    };
    ThinkingLevel: "default" | "off" | "low" | "medium" | "high";
    ThinkingOff: "none" | "minimal" | "low" | "medium" | "omit" | "disabled";
    Thread: {
      id: string;
      agent: string;
      name: string;
      user: string | null;
      last_run: string;
      created_at: string;
      last_used_at: string;
    };
    ThreadList: {
      items: components["schemas"]["Thread"][];
      next_cursor: string | null;
    };
    ThreadMessage: {
      role: components["schemas"]["Speaker"];
      text: string;
      files: components["schemas"]["Attachment"][];
      run: string;
      at: string;
    };
    ThreadMessageList: {
      items: components["schemas"]["ThreadMessage"][];
      next_cursor: string | null;
    };
    Timeouts: {
      complete?: number | null;
      decision?: number | null;
      fetch?: number | null;
    };
    Tool: {
      name: string;
      description: string;
      input_schema: unknown;
      repeatable: boolean;
      set_aside?: string | null;
    };
    ToolList: {
      items: components["schemas"]["Tool"][];
      next_cursor: string | null;
    };
    ToolSelection: "all" | "graph" | "auto";
    Trigger: {
      name: string;
      agent: string;
      input: string;
      cron: string | null;
      time_zone: string;
      overlap: components["schemas"]["Overlap"];
      when: {
        [key: string]: unknown[];
      };
      thread: string | null;
      user: string | null;
      enabled: boolean;
      secrets_set: string[];
      next_at: string | null;
      created_at: string;
      updated_at: string;
    };
    TriggerList: {
      items: components["schemas"]["Trigger"][];
      next_cursor: string | null;
    };
    TriggerRequest: {
      name: string;
      agent: string;
      input: string;
      cron?: string | null;
      time_zone?: string | null;
      overlap?: components["schemas"]["Overlap"] | null;
      webhook_secret?: string | null;
      when?: {
        [key: string]: unknown;
      } | null;
      thread?: string | null;
      user?: string | null;
      enabled?: boolean | null;
    };
    Upload: {
      url: string;
      expires_at: string;
    };
    UploadRequest: {
      sha256: string;
      size: number;
    };
    Usage: {
      input_tokens: number;
      output_tokens: number;
      cached_tokens: number;
      cost_usd: number | null;
      estimated?: boolean;
      unpriced_calls?: number;
    };
    UsageReport: {
      items: components["schemas"]["Spend"][];
      next_cursor: string | null;
      since: string;
      total: components["schemas"]["Usage"];
      month_cost_usd: number;
      monthly_budget_usd: number | null;
    };
    User: {
      id: string;
      created_at: string;
      notes: number;
      sign_ins: string[];
    };
    UserToken: {
      token: string;
      expires_at: string;
    };
    UserTokenRequest: {
      agents: string[];
      ttl_seconds?: number | null;
    };
    Verdict: "same" | "wording" | "changed" | "inconclusive";
    Wait: {
      id: string;
      kind: components["schemas"]["WaitKind"];
      run: string;
      root_run: string;
      agent: string;
      status: components["schemas"]["WaitStatus"];
      expires_at: string;
      tool?: string | null;
      arguments?: unknown;
      question?: string | null;
      choices?: string[] | null;
      schema?: unknown;
      url?: string | null;
      server?: string | null;
      approved_arguments?: unknown;
      answer?: unknown;
      reason?: string | null;
      decided_by?: string | null;
    };
    WaitKind: "approval" | "question" | "client_tool" | "timer" | "sign_in" | "budget";
    WaitList: {
      items: components["schemas"]["Wait"][];
      next_cursor: string | null;
    };
    WaitRequest: {
      approve?: boolean | null;
      reason?: string | null;
      arguments?: {
        [key: string]: unknown;
      };
      answer?: unknown;
      code?: string | null;
      decline?: boolean | null;
      result?: unknown;
      is_error?: boolean | null;
      credentials?: {
        [key: string]: string;
      };
    };
    WaitStatus:
      | "pending"
      | "approved"
      | "denied"
      | "declined"
      | "expired"
      | "answered"
      | "elapsed"
      | "woken"
      | "cancelled";
    WebSearch: {
      kind: components["schemas"]["SearchKind"];
      url: string | null;
    };
    Whoami: {
      name: string;
      team: string | null;
      role: components["schemas"]["Role"] | null;
      operator: boolean;
      host: components["schemas"]["Host"];
      stream_url: string | null;
      version: string;
    };
  };
  responses: never;
  parameters: never;
  requestBodies: never;
  headers: never;
  pathItems: never;
}
export type $defs = Record<string, never>;
export type operations = Record<string, never>;
