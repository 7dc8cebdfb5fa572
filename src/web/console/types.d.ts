// What the console reads of the admin API's replies. spec/openapi.json has them whole.

export type Paged = { nextCursor: string | null };
export type Usage = { promptTokens: number; completionTokens: number; costUsd?: number };
export type User = { id: string; org?: string; name?: string; email?: string; claims?: object };
export type FileLink = { name?: string; mimeType?: string; size?: number; url: string };
export type Citation = { id: string; title: string; snippet: string; score: number };
export type TurnStatus = "running" | "waiting" | "completed" | "cancelled" | "failed";

export type Conversation = {
  conversationId: string;
  title: string;
  agentId: string;
  user: User | null;
  startedAt: string;
  updatedAt: string;
  messageCount: number;
  hidden: boolean;
  outcome: TurnStatus;
  ratings: { up: number; down: number };
};

export type Transcript = Conversation & Paged & { files: FileLink[]; turns: Turn[] };

export type Turn = {
  turnId: string;
  status: TurnStatus;
  replaced: boolean;
  replaces?: string;
  startedAt: string;
  endedAt?: string;
  durationMs?: number;
  user: User | null;
  message: {
    text: string;
    files: FileLink[];
    images: FileLink[];
    skipped: { field: string; index: number; reason: string }[];
    context?: object;
    skill?: string;
  };
  steps: Step[];
  summaries: { text: string; at: string; model?: string; usage?: Usage }[];
  interruptions: { at: string; kind: "crash" | "handover" | "retry" }[];
  usage?: Usage;
  output?: unknown;
  citations?: Citation[];
  directive?: object;
  error?: { message: string; cause?: string };
  feedback?: { rating: "up" | "down"; comment?: string };
};

export type Step = {
  step: number;
  model?: string;
  startedAt: string;
  durationMs: number;
  text: string;
  reasoning: string;
  stop: "finished" | "length" | "refused" | "continue" | "interrupted";
  rejection?: string;
  usage?: Usage;
  toolCalls: Call[];
};

export type Call = {
  callId: string;
  name: string;
  title?: string;
  arguments: string;
  status: "waiting" | "running" | "done" | "failed" | "not_run" | "outcome_unknown";
  result?: string;
  images: FileLink[];
  progress: string[];
  startedAt?: string;
  durationMs?: number;
  question?: Question;
};

export type Question = {
  type: "approval" | "form" | "client_tool";
  askedAt: string;
  description?: string;
  approver?: "user" | "backend";
  resolution?: {
    decision: "approved" | "submitted" | "declined" | "expired";
    decidedBy?: string;
    decidedAt: number;
  };
};

export type Prompt = {
  exact: boolean;
  system: string | null;
  tools: { name: string; description: string; parameters: object }[] | null;
  mayCallTools: boolean;
  outputSchema?: object;
  messages: PromptMessage[];
};

export type PromptMessage = {
  role: "user" | "assistant" | "tool";
  text: string;
  note?: string;
  name?: string;
  isError?: boolean;
  images?: { mimeType?: string; url?: string }[];
  toolCalls?: { name: string; arguments: string }[];
};

export type UsageRow = Usage & { key: string | null; org?: string; turns: number };

export type Approval = {
  turnId: string;
  agentId: string;
  user: User | null;
  callId: string;
  tool: string;
  arguments: string;
  description?: string;
  approver: "user" | "backend";
  expiresAt: number;
};

export type KnowledgeDocument = { name: string; size: number; updatedAt: string };
