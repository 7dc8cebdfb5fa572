/** The server writes its settings in the place of this name. See src/server/page/site.rs. */
declare const SERVER_SETTINGS: {
  admitsVisitors: boolean;
  checksTokens: boolean;
  /** Where signed links point, if not at the server's own origin. */
  filesOrigin: string;
};

interface HTMLElementTagNameMap {
  "turnwire-chat": import("./element.js").TurnwireChat;
}

interface HTMLElementEventMap {
  "turnwire-directive": CustomEvent<Record<string, unknown>>;
  "turnwire-navigate": CustomEvent<{ url: string }>;
  "turnwire-event": CustomEvent<import("../client.js").TurnEvent>;
  "turnwire-conversation": CustomEvent<{
    conversationId: string | null;
    title: string;
    agentName: string;
  }>;
}
