// Generated from the OpenAPI document. See README.md.
export type paths = Record<string, never>;
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /** AnswerToQuestion */
        AnswerToQuestion: {
            /** Text */
            text: string;
            /** Attachments */
            attachments?: string[];
        };
        /** BadField */
        BadField: {
            /** Field */
            field: string;
            /** Message */
            message: string;
        };
        /** Candidate */
        Candidate: {
            /**
             * Outcome
             * @description What the agent proposes in this option.
             */
            outcome: string;
            /** Rationale */
            rationale?: string | null;
            /** Confidence Band */
            confidence_band?: ("high" | "medium" | "low" | "unknown") | null;
            /** Condition */
            condition?: string | null;
            /** Id */
            id?: string | null;
            /** Label */
            label?: string | null;
        };
        /** CardAction */
        CardAction: {
            /** Id */
            id: string;
            /** Name */
            name: string;
            /** Description */
            description: string;
            /**
             * Type
             * @enum {string}
             */
            type: "tool_call" | "message" | "workflow";
            /** Tool */
            tool: string;
            /** Workflow */
            workflow: string;
            /** Message */
            message: string;
            /** Parameters */
            parameters: {
                [key: string]: unknown;
            };
        };
        /** CardBehavior */
        CardBehavior: {
            /** Id */
            id: string;
            /** Name */
            name: string;
            /** Description */
            description: string;
            /**
             * Context
             * @enum {string}
             */
            context: "meeting" | "chat" | "autonomous" | "always";
            /** Priority */
            priority: number;
            trigger: components["schemas"]["CardTrigger"];
            /** Actions */
            actions: components["schemas"]["CardAction"][];
        };
        /** CardDelegationRule */
        CardDelegationRule: {
            /** Id */
            id: string;
            /** Task Patterns */
            task_patterns: string[];
            /** Autonomous */
            autonomous: boolean;
            /** Condition */
            condition: string | null;
        };
        /** CardEdge */
        CardEdge: {
            /** To */
            to: string;
            /** Description */
            description: string;
            /** Brief Schema */
            brief_schema: {
                [key: string]: unknown;
            };
            /** Deliverable Schema */
            deliverable_schema: {
                [key: string]: unknown;
            };
            /**
             * Any Task
             * @description Otherwise a task must match one of `rules`.
             */
            any_task: boolean;
            /** Rules */
            rules: components["schemas"]["CardDelegationRule"][];
        };
        /** CardGiver */
        CardGiver: {
            /** Role */
            role: string;
            /** Deliverable Schema */
            deliverable_schema: {
                [key: string]: unknown;
            };
        };
        /** CardHandoff */
        CardHandoff: {
            /** Kind */
            kind: string;
            /** Name */
            name: string;
            /** Description */
            description: string;
            /** Trigger */
            trigger: string | null;
            /** Team */
            team: string;
            /**
             * Teams
             * @description Those of all its stages, in order.
             */
            teams: string[];
            /**
             * Judgment
             * @description It needs a recommendation or candidates, and a source.
             */
            judgment: boolean;
            /** Payload Schema */
            payload_schema: {
                [key: string]: unknown;
            };
            /** Answers Schema */
            answers_schema: {
                [key: string]: unknown;
            };
            /** Outcomes */
            outcomes: components["schemas"]["CardOutcome"][];
            /** Conditions */
            conditions: string[];
        };
        /** CardMetric */
        CardMetric: {
            /** Id */
            id: string;
            /** Name */
            name: string;
            /** Description */
            description: string;
            /**
             * Type
             * @enum {string}
             */
            type: "counter" | "gauge" | "histogram" | "summary";
            /** Unit */
            unit: string;
            /** Labels */
            labels: string[];
            /** Buckets */
            buckets: number[];
            target: components["schemas"]["MetricTarget"] | null;
        };
        /** CardOutcome */
        CardOutcome: {
            /** Id */
            id: string;
            /** Label */
            label: string;
            /** Accepts */
            accepts: boolean;
            /** Branch */
            branch: string | null;
            /** Irreversible */
            irreversible: boolean;
        };
        /** CardTool */
        CardTool: {
            /**
             * Tool Id
             * @description A name or a glob.
             */
            tool_id: string;
            /**
             * Invocation Rule
             * @enum {string}
             */
            invocation_rule: "blocked" | "human-approval" | "confirm" | "auto";
            /** Description */
            description: string;
            /**
             * Scope Constraint
             * @description Prose, which nothing enforces.
             */
            scope_constraint: string;
            /** Deny When */
            deny_when: string | null;
            /**
             * Terms
             * @description The rule in words.
             */
            terms: string;
        };
        /** CardTrigger */
        CardTrigger: {
            /**
             * Type
             * @enum {string}
             */
            type: "event" | "schedule" | "condition" | "manual";
            /** Event */
            event: string | null;
            /** Schedule */
            schedule: string | null;
            /** Condition */
            condition: string | null;
            /** Parameters */
            parameters: {
                [key: string]: unknown;
            };
        };
        /** Correction */
        Correction: {
            /** By */
            by: string;
            /**
             * At
             * Format: date-time
             */
            at: string;
            /**
             * Reason
             * @description Null if erased.
             */
            reason: string | null;
        };
        /** Decision */
        Decision: {
            /** Outcome */
            outcome: string;
            /**
             * Decision Origin
             * @enum {string}
             */
            decision_origin: "agent" | "human-override" | "fallback" | "escalation" | "earned" | "granted";
            /** By */
            by: string[];
            /**
             * At
             * Format: date-time
             */
            at: string;
            /** Rationale */
            rationale: string | null;
            /** Answers */
            answers: {
                [key: string]: unknown;
            };
            /** Edits */
            edits: {
                [key: string]: unknown;
            };
            /** Condition */
            condition: string | null;
            /** Candidate */
            candidate: number | string | null;
            /**
             * Attachments
             * @description Its voters' files. Left out if it has none.
             * @default []
             */
            attachments?: string[];
            /**
             * Grant
             * @description It also approved later calls.
             * @default false
             */
            grant?: boolean;
            /**
             * Bulk
             * @description It was one of a bulk decision.
             * @default false
             */
            bulk?: boolean;
        };
        /** Handoff */
        Handoff: {
            /**
             * Id
             * Format: uuid
             */
            id: string;
            /**
             * Url
             * @description The reviewer's page.
             */
            url: string;
            /** Workflow */
            workflow: string;
            /** Spec Version */
            spec_version: number;
            /** Role */
            role: string;
            /** Agent */
            agent: string;
            /** Kind */
            kind: string;
            /** Run Id */
            run_id: string;
            /** Title */
            title: string;
            /**
             * Priority
             * @enum {string}
             */
            priority: "urgent" | "high" | "normal" | "low";
            /**
             * Payload
             * @description As sent, without edits. Null if erased.
             */
            payload: {
                [key: string]: unknown;
            } | null;
            recommendation: components["schemas"]["Recommendation"] | null;
            /** Candidates */
            candidates: components["schemas"]["Candidate"][];
            /** Sources */
            sources: components["schemas"]["Source"][];
            /** Context */
            context: unknown;
            /**
             * Facts
             * @description Those of the tool call that asked for it.
             */
            facts: {
                [key: string]: unknown;
            };
            /**
             * Parent
             * @description Only if its request named a delegation.
             */
            parent?: string | null;
            /**
             * Agent Version
             * @description Only if its request named one.
             */
            agent_version?: string | null;
            /** Provenance Ref */
            provenance_ref: string | null;
            /**
             * Input Schema
             * @description The part of it that is checked.
             */
            input_schema: {
                [key: string]: unknown;
            } | null;
            /**
             * Masked
             * @description The paths of the payload's secrets.
             */
            masked: string[];
            /** Attachments */
            attachments: string[];
            /** Revises */
            revises: string | null;
            /**
             * Similar To
             * @description What `rejoin` did not join, as a detail differs.
             */
            similar_to: string | null;
            /**
             * Status
             * @enum {string}
             */
            status: "pending" | "accepted" | "rejected" | "expired" | "cancelled";
            /** @description Why Handrail ended it, or why its acceptance is void. */
            void: components["schemas"]["Void"] | null;
            /**
             * Stage
             * @description The stage that it waits for. Null once it has ended.
             */
            stage: string | null;
            /**
             * Stages
             * @description Who must agree, in order. There is at least one.
             */
            stages: components["schemas"]["Stage"][];
            /** Digest */
            digest: string;
            /**
             * Opened At
             * Format: date-time
             */
            opened_at: string;
            /**
             * Warn At
             * Format: date-time
             */
            warn_at: string;
            /**
             * Due At
             * Format: date-time
             */
            due_at: string;
            /** Breached At */
            breached_at: string | null;
            /** Expires At */
            expires_at: string | null;
            /** Ended At */
            ended_at: string | null;
            /** Restored At */
            restored_at: string | null;
            /** Escalation Level */
            escalation_level: number;
            /** Teams */
            teams: string[];
            /** Claimed By */
            claimed_by: string | null;
            /** Answers Questions */
            answers_questions: boolean;
            /** @description The oldest that the agent has yet to answer. */
            question: components["schemas"]["Question"] | null;
            /**
             * Held Until
             * @description When its hold ends, if it is on hold.
             */
            held_until: string | null;
            /**
             * Final At
             * @description When the undo window of its `proposal` closes.
             */
            final_at: string | null;
            /** @description People marked its decision as wrong. */
            correction: components["schemas"]["Correction"] | null;
            /** @description The votes so far, while more are needed. */
            proposal: components["schemas"]["Decision"] | null;
            decision: components["schemas"]["Decision"] | null;
            /** @description Null unless it was accepted. */
            resume: components["schemas"]["Resume"] | null;
            result: components["schemas"]["Result"] | null;
            /** Erased */
            erased: boolean;
            /**
             * Paused
             * @description A pause covers it. Its agent reads an acceptance as pending.
             */
            paused: boolean;
        };
        /** Handoffs */
        Handoffs: {
            /** Items */
            items: components["schemas"]["Handoff"][];
            /** Next */
            next: string | null;
        };
        /** MetricTarget */
        MetricTarget: {
            /** Value */
            value: number;
            /**
             * Operator
             * @enum {string}
             */
            operator: ">=" | "<=" | "==" | ">" | "<";
            /** Warning Threshold */
            warning_threshold: number | null;
            /** Critical Threshold */
            critical_threshold: number | null;
            /**
             * Period
             * @description Seconds.
             */
            period: number | null;
        };
        /** MissingSkill */
        MissingSkill: {
            /** Name */
            name: string;
            /** Min Version */
            min_version: string;
            /** Purpose */
            purpose: string;
            /** Reason */
            reason: string;
        };
        /** OpenRequest */
        OpenRequest: {
            recommendation?: components["schemas"]["Recommendation"] | null;
            /** Candidates */
            candidates?: components["schemas"]["Candidate"][];
            /** Sources */
            sources?: components["schemas"]["Source"][];
            /**
             * Context
             * @description Shown to the reviewer; never part of the resume.
             */
            context?: unknown;
            /** Provenance Ref */
            provenance_ref?: string | null;
            /**
             * Agent Version
             * @description The model or prompt. A new one must earn its spot checks again.
             */
            agent_version?: string | null;
            /**
             * Input Schema
             * @description The tool's JSON Schema. It labels the values and limits edits.
             */
            input_schema?: {
                [key: string]: unknown;
            } | null;
            /**
             * Masked
             * @description Paths of secrets, which nobody may edit.
             */
            masked?: string[];
            /** Kind */
            kind: string;
            /** Payload */
            payload: {
                [key: string]: unknown;
            };
            /** Run Id */
            run_id?: string | null;
            /** Role */
            role?: string | null;
            /**
             * Priority
             * @default normal
             * @enum {string}
             */
            priority?: "urgent" | "high" | "normal" | "low";
            /**
             * State
             * @description Returned by /resume. Reviewers never see it.
             */
            state?: unknown;
            /** Attachments */
            attachments?: string[];
            /**
             * Revises
             * @description A rejected handoff that this one corrects.
             */
            revises?: string | null;
            /**
             * Rejoin
             * @default false
             */
            rejoin?: boolean;
            /**
             * Parent
             * @description The delegation that this is part of.
             */
            parent?: string | null;
            /**
             * Answers Questions
             * @description Reviewers may ask this agent questions.
             * @default false
             */
            answers_questions?: boolean;
            /**
             * Callback Url
             * @description Gets a webhook when the handoff ends. It must be under the agent's prefix.
             */
            callback_url?: string | null;
        };
        /**
         * Problem
         * @description An RFC 9457 problem.
         */
        Problem: {
            /** Type */
            type: string;
            /** Title */
            title: string;
            /** Status */
            status: number;
            /**
             * Code
             * @description Stable: programs may match on it.
             */
            code: string;
            /** Detail */
            detail: string;
            /** Errors */
            errors: components["schemas"]["BadField"][];
        };
        /** Question */
        Question: {
            /**
             * Id
             * Format: uuid
             */
            id: string;
            /** Text */
            text: string;
            /** By */
            by: string;
        };
        /** Recommendation */
        Recommendation: {
            /**
             * Outcome
             * @description An outcome of the kind, or one of its conditions.
             */
            outcome: string;
            /** Rationale */
            rationale?: string | null;
            /** Confidence Band */
            confidence_band?: ("high" | "medium" | "low" | "unknown") | null;
            /** Condition */
            condition?: string | null;
        };
        /** Result */
        Result: {
            /** Ok */
            ok: boolean;
            /** Detail */
            detail: string | null;
        };
        /** Resume */
        Resume: {
            /** Branch */
            branch: string | null;
            /** Condition */
            condition: string | null;
            /** Resumed At */
            resumed_at: string | null;
            /**
             * Payload
             * @description As approved. Only /resume gives it.
             * @default {}
             */
            payload?: {
                [key: string]: unknown;
            };
            /**
             * State
             * @description Only /resume gives it.
             */
            state?: unknown;
        };
        /** Resumed */
        Resumed: {
            /**
             * Id
             * Format: uuid
             */
            id: string;
            /**
             * Url
             * @description The reviewer's page.
             */
            url: string;
            /** Workflow */
            workflow: string;
            /** Spec Version */
            spec_version: number;
            /** Role */
            role: string;
            /** Agent */
            agent: string;
            /** Kind */
            kind: string;
            /** Run Id */
            run_id: string;
            /** Title */
            title: string;
            /**
             * Priority
             * @enum {string}
             */
            priority: "urgent" | "high" | "normal" | "low";
            /**
             * Payload
             * @description As sent, without edits. Null if erased.
             */
            payload: {
                [key: string]: unknown;
            } | null;
            recommendation: components["schemas"]["Recommendation"] | null;
            /** Candidates */
            candidates: components["schemas"]["Candidate"][];
            /** Sources */
            sources: components["schemas"]["Source"][];
            /** Context */
            context: unknown;
            /**
             * Facts
             * @description Those of the tool call that asked for it.
             */
            facts: {
                [key: string]: unknown;
            };
            /**
             * Parent
             * @description Only if its request named a delegation.
             */
            parent?: string | null;
            /**
             * Agent Version
             * @description Only if its request named one.
             */
            agent_version?: string | null;
            /** Provenance Ref */
            provenance_ref: string | null;
            /**
             * Input Schema
             * @description The part of it that is checked.
             */
            input_schema: {
                [key: string]: unknown;
            } | null;
            /**
             * Masked
             * @description The paths of the payload's secrets.
             */
            masked: string[];
            /** Attachments */
            attachments: string[];
            /** Revises */
            revises: string | null;
            /**
             * Similar To
             * @description What `rejoin` did not join, as a detail differs.
             */
            similar_to: string | null;
            /**
             * Status
             * @enum {string}
             */
            status: "pending" | "accepted" | "rejected" | "expired" | "cancelled";
            /** @description Why Handrail ended it, or why its acceptance is void. */
            void: components["schemas"]["Void"] | null;
            /**
             * Stage
             * @description The stage that it waits for. Null once it has ended.
             */
            stage: string | null;
            /**
             * Stages
             * @description Who must agree, in order. There is at least one.
             */
            stages: components["schemas"]["Stage"][];
            /** Digest */
            digest: string;
            /**
             * Opened At
             * Format: date-time
             */
            opened_at: string;
            /**
             * Warn At
             * Format: date-time
             */
            warn_at: string;
            /**
             * Due At
             * Format: date-time
             */
            due_at: string;
            /** Breached At */
            breached_at: string | null;
            /** Expires At */
            expires_at: string | null;
            /** Ended At */
            ended_at: string | null;
            /** Restored At */
            restored_at: string | null;
            /** Escalation Level */
            escalation_level: number;
            /** Teams */
            teams: string[];
            /** Claimed By */
            claimed_by: string | null;
            /** Answers Questions */
            answers_questions: boolean;
            /** @description The oldest that the agent has yet to answer. */
            question: components["schemas"]["Question"] | null;
            /**
             * Held Until
             * @description When its hold ends, if it is on hold.
             */
            held_until: string | null;
            /**
             * Final At
             * @description When the undo window of its `proposal` closes.
             */
            final_at: string | null;
            /** @description People marked its decision as wrong. */
            correction: components["schemas"]["Correction"] | null;
            /** @description The votes so far, while more are needed. */
            proposal: components["schemas"]["Decision"] | null;
            decision: components["schemas"]["Decision"] | null;
            /** @description Null unless it was accepted. */
            resume: components["schemas"]["Resume"] | null;
            result: components["schemas"]["Result"] | null;
            /** Erased */
            erased: boolean;
            /**
             * Paused
             * @description A pause covers it. Its agent reads an acceptance as pending.
             */
            paused: boolean;
            /**
             * Repeat
             * @description This Idempotency-Key has already taken the acceptance.
             */
            repeat: boolean;
        };
        /** RoleCard */
        RoleCard: {
            /** Role */
            role: string;
            /** Workflow */
            workflow: string;
            /** Name */
            name: string;
            /** Description */
            description: string;
            /** Tier */
            tier: ("analyst" | "implementation" | "orchestrator") | null;
            /**
             * Accountability Attribution
             * @enum {string}
             */
            accountability_attribution: "agent" | "shared" | "human";
            /** Spec Version */
            spec_version: number;
            /** Default Role */
            default_role: string | null;
            /**
             * Context
             * @enum {string}
             */
            context: "meeting" | "chat" | "autonomous" | "always";
            /** System Prompt */
            system_prompt: string;
            /**
             * Tools
             * @description Those that it holds.
             */
            tools: components["schemas"]["CardTool"][];
            /**
             * Tool Rules
             * @description Strictest first, the blocked ones included.
             */
            tool_rules: components["schemas"]["CardTool"][];
            /** Read Only Sources */
            read_only_sources: string[];
            /** Write Targets */
            write_targets: string[];
            /** Steps */
            steps: string[];
            /** Branches */
            branches: {
                [key: string]: string[];
            };
            /** Owns */
            owns: string[];
            /** Reads */
            reads: string[];
            /** Owns Completion */
            owns_completion: boolean;
            /**
             * May Complete
             * @description It owns completion, or no role does.
             */
            may_complete: boolean;
            /** Handoffs */
            handoffs: components["schemas"]["CardHandoff"][];
            /** Edges */
            edges: components["schemas"]["CardEdge"][];
            /**
             * Briefs From
             * @description The roles that may give it work.
             */
            briefs_from: components["schemas"]["CardGiver"][];
            /**
             * Behaviors
             * @description Those active in `context`.
             */
            behaviors: components["schemas"]["CardBehavior"][];
            /** Metrics */
            metrics: components["schemas"]["CardMetric"][];
            /** Purpose */
            purpose: string;
            /** Goals */
            goals: string[];
            /** Version */
            version: string;
            /** Instructions */
            instructions: string;
            /** Persona */
            persona: {
                [key: string]: unknown;
            };
            /** Memory */
            memory: {
                [key: string]: unknown;
            };
            /** Metadata */
            metadata: {
                [key: string]: unknown;
            };
            /** Responsibilities */
            responsibilities: {
                [key: string]: unknown;
            }[];
            /** Skills */
            skills: {
                [key: string]: {
                    [key: string]: unknown;
                }[];
            };
            /** Artifacts */
            artifacts: {
                [key: string]: unknown;
            }[];
            /** Prohibited Actions */
            prohibited_actions: string[];
            /** Output Constraints */
            output_constraints: string[];
            /**
             * Missing Skills
             * @description Null without `?skills=`.
             */
            missing_skills: components["schemas"]["MissingSkill"][] | null;
            /** Missing Optional Skills */
            missing_optional_skills: components["schemas"]["MissingSkill"][] | null;
        };
        /** RoleSummary */
        RoleSummary: {
            /** Role */
            role: string;
            /** Workflow */
            workflow: string;
            /** Name */
            name: string;
            /** Description */
            description: string;
            /** Tier */
            tier: ("analyst" | "implementation" | "orchestrator") | null;
            /**
             * Accountability Attribution
             * @enum {string}
             */
            accountability_attribution: "agent" | "shared" | "human";
        };
        /** Roles */
        Roles: {
            /** Items */
            items: components["schemas"]["RoleSummary"][];
            /** Next */
            next: string | null;
            /** Default Role */
            default_role: string | null;
        };
        /** Source */
        Source: {
            /** Name */
            name: string;
            /**
             * Confidence Band
             * @enum {string}
             */
            confidence_band: "high" | "medium" | "low" | "unknown";
            /** Ref */
            ref?: string | null;
            /** Note */
            note?: string | null;
        };
        /** Stage */
        Stage: {
            /** Id */
            id: string;
            /** Team */
            team: string;
            /** Approvals */
            approvals: number;
            /**
             * Status
             * @enum {string}
             */
            status: "pending" | "accepted" | "rejected" | "expired" | "cancelled" | "waiting" | "skipped";
            /**
             * By
             * @description Who has agreed to the standing proposal, or who rejected.
             */
            by: string[];
        };
        /** ToolCall */
        ToolCall: {
            recommendation?: components["schemas"]["Recommendation"] | null;
            /** Candidates */
            candidates?: components["schemas"]["Candidate"][];
            /** Sources */
            sources?: components["schemas"]["Source"][];
            /**
             * Context
             * @description Shown to the reviewer; never part of the resume.
             */
            context?: unknown;
            /** Provenance Ref */
            provenance_ref?: string | null;
            /**
             * Agent Version
             * @description The model or prompt. A new one must earn its spot checks again.
             */
            agent_version?: string | null;
            /**
             * Input Schema
             * @description The tool's JSON Schema. It labels the values and limits edits.
             */
            input_schema?: {
                [key: string]: unknown;
            } | null;
            /**
             * Masked
             * @description Paths of secrets, which nobody may edit.
             */
            masked?: string[];
            /**
             * Role
             * @description May be left out where the key has one role.
             */
            role?: string | null;
            /**
             * Run Id
             * @description Left out, it gets a fresh one.
             */
            run_id?: string | null;
            /** Tool */
            tool: string;
            /**
             * Arguments
             * @default {}
             */
            arguments?: {
                [key: string]: unknown;
            };
            /**
             * Facts
             * @description What conditions may read besides arguments.
             * @default {}
             */
            facts?: {
                [key: string]: unknown;
            };
            /** Reads */
            reads?: string[] | null;
            /** Writes */
            writes?: string[] | null;
            /** Operation */
            operation?: string | null;
            /**
             * Parent
             * @description The delegation that this call is part of.
             */
            parent?: string | null;
            /**
             * Priority
             * @default normal
             * @enum {string}
             */
            priority?: "urgent" | "high" | "normal" | "low";
            /**
             * State
             * @description Returned by /resume. Reviewers never see it.
             */
            state?: unknown;
            /**
             * Attachments
             * @default []
             */
            attachments?: string[];
            /**
             * Revises
             * @description A rejected handoff that this call corrects.
             */
            revises?: string | null;
            /**
             * Rejoin
             * @default false
             */
            rejoin?: boolean;
            /**
             * Answers Questions
             * @description Reviewers may ask this agent questions.
             * @default false
             */
            answers_questions?: boolean;
            /**
             * Callback Url
             * @description Gets a webhook when the handoff ends. It must be under the agent's prefix.
             */
            callback_url?: string | null;
        };
        /** ToolCheck */
        ToolCheck: {
            /**
             * Id
             * Format: uuid
             */
            id: string;
            /**
             * Verdict
             * @description Only `allow` is permission to act.
             * @enum {string}
             */
            verdict: "allow" | "deny" | "pending";
            /**
             * Code
             * @description Stable: programs may match on it.
             */
            code: string;
            /**
             * Reason
             * @description Written for the model to read.
             */
            reason: string;
            /** Warnings */
            warnings: string[];
            /**
             * Handoff
             * @description A handoff that the check opened.
             */
            handoff: string | null;
            /** Run Id */
            run_id: string;
            /** Role */
            role: string;
            /**
             * Decision Origin
             * @enum {string}
             */
            decision_origin: "agent" | "human-override" | "fallback" | "escalation" | "earned" | "granted";
            /** Tool */
            tool: string;
            /**
             * Supervisor
             * @description The role that was asked to confirm it.
             */
            supervisor: string | null;
            /**
             * Runs
             * @description False where a person's answers stand in for the tool.
             */
            runs: boolean;
            /**
             * Granted By
             * @description With the code `granted`: whose approval.
             */
            granted_by?: string | null;
        };
        /** Void */
        Void: {
            /**
             * Code
             * @enum {string}
             */
            code: "spec_changed" | "run_completed" | "delegation_ended" | "agent_revoked" | "restored" | "cleared";
            /** Reason */
            reason: string;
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
