"""Sign-in, and the app's own check of its JWTs."""

import hmac
import os
import time
from typing import Annotated, Literal

import jwt
from fastapi import APIRouter, Depends, Form, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel

SECRET = os.environ["TURNWIRE_JWT_SECRET"]
DEMO_PASSWORD = b"demo"
TOKEN_SECS = 8 * 3600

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


@router.post("/sign-in")
def sign_in(username: Annotated[str, Form()], password: Annotated[str, Form()]) -> dict[str, str]:
    if username not in USERS or not hmac.compare_digest(password.encode(), DEMO_PASSWORD):
        raise HTTPException(401, "Wrong user name or password.")
    claims = {**USERS[username].model_dump(), "exp": int(time.time()) + TOKEN_SECS}
    return {"token": jwt.encode(claims, SECRET, "HS256")}


Bearer = Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]


def current_user(bearer: Bearer) -> User:
    try:
        return User.model_validate(jwt.decode(bearer.credentials, SECRET, ["HS256"]))
    except (jwt.InvalidTokenError, ValueError) as error:
        raise HTTPException(401, "Sign in again.") from error


SignedIn = Annotated[User, Depends(current_user)]


def current_manager(user: SignedIn) -> User:
    if user.role != "manager":
        raise HTTPException(403, "Only a manager may do this.")
    return user


Manager = Annotated[User, Depends(current_manager)]
