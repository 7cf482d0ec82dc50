"use strict";
const byId = (id) => document.getElementById(id);
const timeline = byId("timeline");
const topic = byId("topic");
const faults = [...timeline.querySelectorAll(".step.fault")];
const numberOf = (step) => Number(step.firstChild.textContent);
let followed = [];
let picked = null;

function filter() {
  timeline.classList.toggle("only", byId("only").checked && followed.length > 0);
  timeline.classList.toggle("brief", byId("brief").checked);
}

/** Highlights the steps of the topic at `position` in the menu, or none for "". */
function follow(position) {
  for (const step of followed) step.classList.remove("followed");
  followed = [...timeline.querySelectorAll(`.step[data-topic="${position}"]`)];
  for (const step of followed) step.classList.add("followed");
  topic.value = position;
  byId("next-step").disabled = followed.length === 0;
  filter();
}

/** Spells a step out at the foot of the page, since its row may have cut it short. */
function pick(step) {
  picked?.classList.remove("picked");
  picked = step;
  step.classList.add("picked");
  const part = (name, before) => step.querySelector(name)?.textContent.replace(/^/, before) ?? "";
  const place = part("code", ", at ") + part("samp", ": ");
  byId("detail").textContent = `Step ${numberOf(step)}: ${part("span", "")}${place}`;
}

/** Goes to the first of `steps` after the one that is picked, and from the last to the first. */
function advance(steps) {
  const next = steps.find((step) => !picked || numberOf(step) > numberOf(picked)) ?? steps[0];
  if (!next) return;
  pick(next);
  next.scrollIntoView({ block: "center" });
}

timeline.addEventListener("click", (event) => {
  const step = event.target.closest(".step");
  if (!step) return;
  const again = step === picked && followed.includes(step);
  pick(step);
  follow(again ? "" : (step.dataset.topic ?? ""));
});
topic.addEventListener("change", () => {
  follow(topic.value);
  advance(followed.slice(0, 1));
});
byId("next-fault").addEventListener("click", () => {
  byId("only").checked = false;
  filter();
  advance(faults);
});
byId("next-step").addEventListener("click", () => advance(followed));
byId("only").addEventListener("change", filter);
byId("brief").addEventListener("change", filter);
addEventListener("keydown", (event) => event.key === "Escape" && follow(""));
