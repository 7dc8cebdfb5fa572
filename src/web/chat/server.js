// The server that this code came from.

export const SERVER = { url: new URL(".", import.meta.url), ...SERVER_SETTINGS };

/** Without auth the server answers only on its own machine, where the user is its operator. */
export const IS_OPERATOR = !SERVER.admitsVisitors && !SERVER.checksTokens;
