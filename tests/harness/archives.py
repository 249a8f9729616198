"""Published source archives."""

import html
import io
import os
import re
import tarfile

import httpx


def unpack(name, version, folder):
    index = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/")
    with httpx.Client(follow_redirects=True, timeout=120) as web:
        page = web.get(f"{index}/{name}/").raise_for_status()
        link = re.search(rf'href="([^"#]*-{re.escape(version)}\.tar\.gz)', page.text)[1]
        archive = web.get(page.url.join(html.unescape(link))).raise_for_status().content
    with tarfile.open(fileobj=io.BytesIO(archive)) as members:
        members.extractall(folder, filter="data")
        return folder / members.getnames()[0].partition("/")[0]
