"""What people touch of passkeys. The page is here, since only a click in Slack leads to it."""
