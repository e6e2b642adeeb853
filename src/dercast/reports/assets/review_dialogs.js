// Modal prompts. Each resolves to the answer, or to null if it is canceled.

import { createElement } from "./dom.js";

function showDialog(title, content, submitLabel, getAnswer) {
  const { promise, resolve } = Promise.withResolvers();
  const close = (answer) => {
    dialog.close();
    dialog.remove();
    resolve(answer);
  };
  const dialog = createElement("dialog.card", { "aria-label": title, oncancel: () => close(null) },
    createElement("form", { onsubmit: (event) => { event.preventDefault(); close(getAnswer()); } },
      createElement("h2", {}, title), content,
      createElement("div.buttons", {},
        createElement("button.primary", { type: "submit" }, submitLabel),
        createElement("button", { type: "button", onclick: () => close(null) }, "Cancel"))));
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}

// `labels` are offered as completions.
export function promptForName(title, help, submitLabel, labels, initialValue = "") {
  const input = createElement("input", { type: "text", "aria-label": "Name", list: "speaker-names", required: "", autocomplete: "off", value: initialValue });
  const options = createElement("datalist", { id: "speaker-names" }, labels.map((value) => createElement("option", { value })));
  const answer = showDialog(title, [input, options, createElement("p.help", {}, help)], submitLabel, () => input.value.trim() || null);
  input.select();
  return answer;
}

export function promptForSpeaker(title, submitLabel, labels, initialLabel) {
  const select = createElement("select", { "aria-label": "Speaker", size: Math.min(Math.max(labels.length, 2), 8) },
    labels.map((value) => createElement("option", { value }, value)));
  select.selectedIndex = Math.max(labels.indexOf(initialLabel), 0);
  select.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    select.form.requestSubmit();
  });
  return showDialog(title, [select], submitLabel, () => select.value);
}
