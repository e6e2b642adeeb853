// Requests to the review server. The token arrives in the URL fragment, which is never sent to a server, and is
// kept in sessionStorage, which unlike a cookie is private to this port.

const MIN_PART_SECONDS = 0.35;

function storeToken() {
  if (!location.hash) return;
  sessionStorage.setItem("token", location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
}

storeToken();
addEventListener("hashchange", () => location.reload()); // The link of a restarted server with the same port.

// Resolves to a successful Response. Rejects with an Error that has the server's `code`.
export async function sendRequest(path, body) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}`, "Content-Type": "application/json" };
  const response = await fetch(path, { headers, method: body ? "POST" : "GET", body: JSON.stringify(body) }).catch(() => {
    throw new Error("dercast review is not running. Earlier decisions are saved: run the same command to continue.");
  });
  if (response.ok) return response;
  const { code, message = `The request failed with status ${response.status}.` } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(message), { code });
}

// Returns the server's state with its rows as objects. `queue` has the unconfirmed lines in review order.
export async function requestState(path, body) {
  const state = await (await sendRequest(path, body)).json();
  const lines = state.lines.map(([turnIndex, start, end, label, text, isConfirmed, risk, suggestion, probability], index) =>
    ({ index, turnIndex, start, end, label, text, isConfirmed, risk, suggestion, probability }));
  // `changeTime` is a time inside the line at which the model suspects a change of speaker.
  const changesByTurn = Map.groupBy(state.changes, ([turnIndex]) => turnIndex);
  for (const line of lines) {
    line.changeTime = changesByTurn.get(line.turnIndex)?.flatMap(([, ...times]) => times)
      .find((time) => Math.min(time - line.start, line.end - time) > MIN_PART_SECONDS);
  }
  return { ...state, lines, queue: state.queue.map((index) => lines[index]) };
}
