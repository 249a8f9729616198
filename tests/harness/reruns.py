"""Keeps a test's locators away from a page that Streamlit is still redrawing.

While a script runs, the page shows new elements beside the stale ones of the run before, so a locator could
find two "Save" buttons, or the one that is about to go. Here a tab's locators match nothing until the run has
ended, and Playwright waits as it does for any missing element. The check is part of the selector, so no run can
start between the check and the match.

So `to_have_count(0)` would pass in mid-run, and `count()` would give 0: use `expect_none` and `count_elements`.
The locators of `page.main_frame` do not wait, for a test that means to act in mid-run.
"""

from playwright.sync_api import expect

# A run that lost its server never ends, so a page without a connection counts as settled.
IS_SETTLED = """() => {
    const { testScriptState: script, testConnectionState: connection } =
        document.querySelector(".stApp")?.dataset ?? { testScriptState: "initial" }
    if (script === "initial") return false
    return connection !== "CONNECTED" || (script === "notRunning" && !document.querySelector("[data-stale=true]"))
}"""
ENGINE = f"""{{
    query() {{ return this.queryAll()[0] }},
    queryAll() {{ return ({IS_SETTLED})() ? [document.documentElement] : [] }},
}}"""
SETTLED = "settled=page"

# After st.rerun(), Streamlit says "not running" for a moment although the stale elements are still there.
# This drops that one message. The numbers are those of Streamlit's ForwardMsg.proto.
JOIN_RERUNS = """
const SCRIPT_FINISHED = 6, SESSION_STATUS_CHANGED = 9, FINISHED_EARLY_FOR_RERUN = 2

function fieldsOf(buffer) {
    const bytes = new Uint8Array(buffer), fields = {}
    let at = 0
    const varint = () => bytes[at] < 128 ? bytes[at++] : bytes[at++] - 128 + 128 * varint()
    while (at < bytes.length) {
        const tag = varint(), valueOrLength = varint()
        fields[tag >> 3] = valueOrLength
        if (tag & 7) at += valueOrLength
    }
    return fields
}

window.WebSocket = class extends WebSocket {
    constructor(...settings) {
        super(...settings)
        let isRerunDue = false
        this.addEventListener("message", event => {
            const fields = fieldsOf(event.data)
            if (SCRIPT_FINISHED in fields) isRerunDue = fields[SCRIPT_FINISHED] === FINISHED_EARLY_FOR_RERUN
            if (isRerunDue && SESSION_STATUS_CHANGED in fields) {
                isRerunDue = false
                event.stopImmediatePropagation()
            }
        })
    }
}
"""


def register_selector(playwright):
    playwright.selectors.register("settled", ENGINE)


def wait_out_reruns(context):
    """Make the locators of every tab of this context wait for the end of a run."""
    context.add_init_script(f"{{{JOIN_RERUNS}}}")
    context.on("page", _root_locators)


def _root_locators(page):
    root = page.locator(SETTLED)
    for name in dir(root):
        if name == "locator" or name.startswith("get_by_"):
            setattr(page, name, getattr(root, name))


def expect_none(locator):
    """Wait for a settled page on which nothing matches."""
    expect(locator.page.main_frame.locator(SETTLED, has_not=locator)).to_be_attached()


def count_elements(page, css):
    script = f"css => ({IS_SETTLED})() && [document.querySelectorAll(css).length]"
    return page.wait_for_function(script, arg=css).json_value()[0]
