// Sends a chosen predictions file as it is. Without one, the form sends its text.

const form = document.getElementById("upload");
const input = form.querySelector("[type=file]");

function fail(textContent) {
  const notice = { className: "notice bad", role: "alert", textContent };
  document.getElementById("upload-verdict").replaceChildren(Object.assign(document.createElement("p"), notice));
}

form.addEventListener("submit", async (event) => {
  const [body] = input.files;
  if (!body) return;
  event.preventDefault();
  if (body.size > input.dataset.most) return fail(input.dataset.tooLarge);
  if (form.ariaBusy) return;
  form.ariaBusy = true;
  try {
    const suite = encodeURIComponent(form.elements.suite.value);
    const reply = await fetch(`/api/v1/suites/${suite}/predictions`, { method: "POST", body });
    const { id, error } = await reply.json();
    if (error) fail(error.message);
    else location.assign(`/runs/${id}`);
  } catch {
    fail("The file was not sent. If it has changed, choose it again. Sending it twice creates no second run.");
  } finally {
    form.ariaBusy = null;
  }
});
