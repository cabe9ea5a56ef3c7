-- Mistakes that must not stop the game.

function spin(self)
  self:defer("spin")
end

function respawn(self)
  self:start("respawn")
end

function aim(self)
  return self.target.x
end

function aim_later(self)
  wait(0.1)
  self:aim()
end

function dither(self)
  wait(0 / 0)
end

function ping(self)
  self.sent = (self.sent or 0) + 1
  self:defer("pong")
  self:defer("count")
end

function pong(self)
  self:defer("ping")
end

function count(self)
  self.counted = (self.counted or 0) + 1
end

function split(self)
  self:defer("split")
  self:defer("split")
end
