"""Sign-in, and the app's own check of its JWTs."""

import hmac
import os
import time
from typing import Annotated, Literal

import jwt
from fastapi import APIRouter, Depends, Form, HTTPException, Request
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel

SECRET = os.environ["TURNWIRE_JWT_SECRET"]
DEMO_PASSWORD = b"demo"
SESSION_SECS = 8 * 3600
CHAT_TOKEN_SECS = int(os.environ.get("CHAT_TOKEN_SECS", "600"))

router = APIRouter()


class User(BaseModel):
    sub: str
    org: str
    role: Literal["clerk", "manager"]


USERS = {
    user.sub: user
    for user in [
        User(sub="clerk@acme", org="acme", role="clerk"),
        User(sub="manager@acme", org="acme", role="manager"),
        User(sub="manager@globex", org="globex", role="manager"),
    ]
}


def token_for(user: User, life_secs: int) -> str:
    return jwt.encode({**user.model_dump(), "exp": int(time.time()) + life_secs}, SECRET, "HS256")


@router.post("/sign-in", include_in_schema=False)
def sign_in(username: Annotated[str, Form()], password: Annotated[str, Form()]) -> RedirectResponse:
    if username not in USERS or not hmac.compare_digest(password.encode(), DEMO_PASSWORD):
        return RedirectResponse("/sign-in.html#wrong", 303)
    response = RedirectResponse("/", 303)
    session = token_for(USERS[username], SESSION_SECS)
    response.set_cookie("session", session, httponly=True, samesite="strict")
    return response


def user_of(token: str) -> User | None:
    try:
        return User.model_validate(jwt.decode(token, SECRET, ["HS256"]))
    except (jwt.InvalidTokenError, ValueError):
        return None


Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def current_user(request: Request, bearer: Bearer) -> User:
    """The page sends its cookie. Other callers, the assistant among them, send a bearer token."""
    user = user_of(bearer.credentials if bearer else request.cookies.get("session", ""))
    if user is None:
        raise HTTPException(401, "Sign in again.")
    return user


SignedIn = Annotated[User, Depends(current_user)]


@router.get("/chat-token", include_in_schema=False)
def chat_token(user: SignedIn) -> dict[str, str]:
    """The widget's `token-url`. It asks again before the token expires."""
    return {"token": token_for(user, CHAT_TOKEN_SECS)}


def current_manager(user: SignedIn) -> User:
    if user.role != "manager":
        raise HTTPException(403, "Only a manager may do this.")
    return user


Manager = Annotated[User, Depends(current_manager)]
