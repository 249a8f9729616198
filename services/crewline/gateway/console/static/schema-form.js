// A time that is still to be typed is in the reader's zone.
for (const zone of document.querySelectorAll("input[data-local-zone]")) {
  zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
}
