// A listbox of completions under each control that has `data-suggest`. A textarea completes its current line.
"use strict";

const SUGGESTION_DELAY_MILLISECONDS = 80;

function createElement(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

function attachSuggestions(control, index) {
  const listbox = createElement("ul", {id: `suggestions-${index}`, role: "listbox", ariaLabel: "Suggestions", hidden: true});
  const isMultiline = control.type === "textarea";
  let activeIndex = -1, timer, abortController;
  control.after(listbox);
  control.setAttribute("aria-controls", listbox.id);
  control.ariaAutoComplete = "list";
  if (!isMultiline) Object.assign(control, {role: "combobox", ariaExpanded: "false"});

  function getLineRange() {
    const {value, selectionStart} = control;
    return [value.slice(0, selectionStart).lastIndexOf("\n") + 1, `${value}\n`.indexOf("\n", selectionStart)];
  }

  function activateOption(optionIndex) {
    activeIndex = optionIndex;
    [...listbox.children].forEach((option, position) => option.ariaSelected = position === activeIndex);
    control.setAttribute("aria-activedescendant", listbox.children[activeIndex]?.id ?? "");
  }

  function showOptions(rows) {
    listbox.replaceChildren(...rows.map(({value, description}, position) => {
      const option = createElement("li", {id: `${listbox.id}-${position}`, role: "option"});
      option.append(value, " ", createElement("span", {className: "small", textContent: description}));
      option.addEventListener("click", () => acceptValue(value));
      return option;
    }));
    listbox.hidden = !rows.length;
    if (!isMultiline) control.ariaExpanded = !listbox.hidden;
    activateOption(-1);
  }

  function cancelFetch() {
    clearTimeout(timer);
    abortController?.abort();
  }

  function closeListbox() {
    cancelFetch();
    showOptions([]);
  }

  function acceptValue(value) {
    const [start, end] = getLineRange();
    control.setRangeText(isMultiline && end === control.value.length ? `${value}\n` : value, start, end, "end");
    closeListbox();
    if ("submit" in control.dataset) control.form.requestSubmit();
  }

  async function fetchOptions() {
    abortController = new AbortController();
    const query = new URLSearchParams({kind: control.dataset.suggest, q: control.value.slice(...getLineRange())});
    try {
      const response = await fetch(`/api/suggest?${query}`, {signal: abortController.signal});
      showOptions((await response.json()).rows ?? []);
    } catch {
      // The request was superseded or failed. Submitting the form reports any error.
    }
  }

  control.addEventListener("input", () => {
    activateOption(-1);
    cancelFetch();
    timer = setTimeout(fetchOptions, SUGGESTION_DELAY_MILLISECONDS);
  });
  control.addEventListener("keydown", (event) => {
    const step = {ArrowDown: 1, ArrowUp: -1}[event.key], optionCount = listbox.children.length;
    if (!optionCount) return;
    if (step) cancelFetch();  // a late response would clear the selection
    if (step) activateOption(activeIndex < 0 && step < 0 ? optionCount - 1 : (activeIndex + step + optionCount) % optionCount);
    else if (event.key === "Enter" && activeIndex >= 0) listbox.children[activeIndex].click();
    else if (event.key === "Escape") closeListbox();
    else return;
    event.preventDefault();
  });
  control.addEventListener("blur", closeListbox);
  control.form.addEventListener("submit", closeListbox);
  listbox.addEventListener("mousedown", (event) => event.preventDefault());  // keeps the focus in the control
}

document.querySelectorAll("[data-suggest]").forEach(attachSuggestions);
