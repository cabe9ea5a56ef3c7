-- A guard. Every guard in the level runs this one script, and keeps its own state in `self`.

local BLINK_SECONDS = 0.5

function ready(self)
  self.x, self.laps, self.blinks = self.x or 0, self.laps or 0, self.blinks or 0
  -- A quickload runs `ready` again, once it has cancelled what the last one started.
  self:start("update")
  self:start("patrol")
  self:start("blink")
  self:start("listen")
end

function reloaded(self)
  if self:running("update") == 0 then self:start("update") end
end

function update(self)
  while true do
    local dt = wait_frame()
    self.x = self.x + 10 * dt
  end
end

function patrol(self)
  while true do
    self:rest()
    self.laps = self.laps + 1
  end
end

function rest(self)
  wait(1)
end

function blink(self)
  while true do
    wait(BLINK_SECONDS)
    self:close_eyes()
  end
end

function close_eyes(self)
  self.blinks = self.blinks + 1
end

function listen(self)
  local rang, place = wait_signal(find("bell"), "rang")
  self.heard = rang and place or "silence"
end
