// Enhancements of the forms. Every page also works without them.
"use strict";

// Back restores edited fields, which would not describe the results beside them.
addEventListener("pageshow", (event) => {
  document.body.removeAttribute("aria-busy");
  if (event.persisted) for (const form of document.forms) form.reset();
});
addEventListener("submit", () => document.body.setAttribute("aria-busy", "true"));

// On a phone, an open form would push the results off the screen.
if (matchMedia("(max-width: 900px)").matches) {
  for (const details of document.querySelectorAll("[data-collapse]:not(:has(.error))")) details.open = false;
}
document.querySelector("[aria-invalid]")?.focus();

// `search_by` applies only to the text for which it was selected.
document.querySelector("form:has([name=search_by])")?.addEventListener("formdata", ({target, formData}) => {
  const searchInput = target.querySelector("#q");
  if (searchInput.value !== searchInput.defaultValue) formData.delete("search_by");
});

for (const button of document.querySelectorAll("[data-expand]")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const isOpening = button.textContent === "Expand all";
    for (const details of document.querySelectorAll(button.dataset.expand)) details.open = isOpening;
    button.textContent = isOpening ? "Collapse all" : "Expand all";
  });
}

for (const input of document.querySelectorAll("[data-max-bytes]")) {
  input.addEventListener("change", () => {
    input.setCustomValidity(input.files[0]?.size > input.dataset.maxBytes ? input.dataset.oversizeMessage : "");
    input.reportValidity();
  });
}
