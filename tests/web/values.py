TOKEN = "a-token-for-the-team-0123456789"
HOSTILE = '<img src=x onerror="document.title=1"><script>alert(1)</script> [a](javascript:b) `&amp;'
