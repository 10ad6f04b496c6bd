// Where Remit is, and who is calling.

/** The part of fetch that the client uses. */
export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

export interface ClientOptions {
  /** The principal's token. It may be left out only if `fetch` presents a client certificate. */
  token?: string | undefined;
  /**
   * Takes the place of the global fetch, as for a private CA or a client certificate. It must pass on all of
   * `init`, and never repeat a request: the client could not then tell whether one has left.
   */
  fetch?: Fetch | undefined;
  /** Allows http:// off loopback, as behind a mesh that encrypts by itself. */
  plaintext?: boolean | undefined;
  /** How long a call keeps trying while Remit is unavailable or overloaded. The default is 15 seconds. */
  retryForMs?: number | undefined;
  /** How long Remit may stay silent, beyond a call's wait, before one try is given up. The default is 30 seconds. */
  timeoutMs?: number | undefined;
}

export interface CallOptions {
  /**
   * Ends the call, but not its intent. The call throws Unknown if its request may have left and could cause an
   * effect, and otherwise Unreachable.
   */
  signal?: AbortSignal | undefined;
}

/** What an operation must know of its client and its call. */
export interface Connection extends CallOptions {
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly fetch: Fetch;
  readonly retryForMs: number;
  readonly timeoutMs: number;
  /** The moment, by performance.now, until which to keep trying. It takes the place of retryForMs. */
  readonly deadline?: number;
}

/** Checks a client's arguments, and throws a TypeError for what cannot work or would leak the token. */
export function connect(url: string, options: ClientOptions): Connection {
  const { retryForMs = 15_000, timeoutMs = 30_000 } = options;
  const base = baseUrl(url);
  const encrypted = base.protocol === "https:";
  if (!encrypted && !isLoopback(base.hostname) && options.plaintext !== true) {
    const remedy = "use https://, or plaintext: true behind a mesh that encrypts";
    throw new TypeError(`the token would cross the network to ${base.hostname} in the clear; ${remedy}`);
  }
  const token = options.token?.trim() ?? "";
  if (!token && !(encrypted && options.fetch)) {
    throw new TypeError("the token is empty; give one, or an https:// URL and a fetch with a client certificate");
  }
  if (/[^!-~]/.test(token)) {
    throw new TypeError("the token holds a space or a character that no token has; give the token alone");
  }
  if (!(retryForMs >= 0 && timeoutMs > 0)) {
    throw new TypeError("retryForMs must be zero or more, and timeoutMs more than zero");
  }
  return {
    url: base.origin + base.pathname.replace(/\/$/, ""),
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    fetch: options.fetch ?? ((url, init) => fetch(url, init)),
    retryForMs,
    timeoutMs,
  };
}

function baseUrl(url: string): URL {
  const base = URL.canParse(url) ? new URL(url) : undefined;
  if (!base || !/^https?:$/.test(base.protocol) || base.username || base.password || base.search || base.hash) {
    throw new TypeError(
      "the URL must be that of Remit's HTTP port, such as http://127.0.0.1:7401, with no password or query",
    );
  }
  return base;
}

function isLoopback(hostname: string): boolean {
  return hostname === "localhost" || hostname === "[::1]" || /^127(\.\d+){3}$/.test(hostname);
}
