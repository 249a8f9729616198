// The gateway would refuse too, but then what has been typed in the form would be lost.
document.querySelector("input[data-max-mib]")?.addEventListener("change", ({ target }) => {
  const mib = [...target.files].reduce((sum, file) => sum + file.size, 0) / 2 ** 20;
  const problem = `These files are larger than ${target.dataset.maxMib} MiB. Use crewline run --files for them.`;
  target.setCustomValidity(mib > target.dataset.maxMib ? problem : "");
  target.reportValidity();
});
